"""A small network tells three cultivars of wine apart by 13 measurements, which nobody scales."""

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

from fastrbm import MLPClassifier, plot


def main() -> float:
    X, y = load_wine(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)
    model = MLPClassifier(10, "tanh", random_state=0).fit(X, y)
    accuracy = model.score(X_test, y_test)
    print(f"{accuracy:.1%} of {len(y_test)} held-out wines are right")
    plot.confusion_matrix(y_test, model.predict(X_test)).figure.savefig("wine.png", dpi=80)
    return accuracy


if __name__ == "__main__":
    main()
