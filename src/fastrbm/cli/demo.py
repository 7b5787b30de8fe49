"""`fastrbm demo`."""

import time
from pathlib import Path
from typing import Any

import click

MNIST_RECIPE: dict[str, Any] = {
    "hidden_layer_sizes": (500, 500, 2000),
    "pretrain_iter": 15,
    "max_iter": 15,
}


@click.command()
@click.option(
    "--mnist",
    is_flag=False,
    flag_value="",
    metavar="[DIR]",
    help="Use MNIST, from DIR, from $FASTRBM_DATA/mnist, or else downloaded.",
)
@click.option(
    "-o",
    "--output",
    default="fastrbm-demo.npz",
    show_default=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to save the model.",
)
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
def demo(mnist: str | None, output: Path, seed: int) -> None:
    """Train a deep belief network on handwritten digits, and save it.

    Without --mnist it uses scikit-learn's 8 x 8 digits, and needs no network.
    """
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    from fastrbm import DBNClassifier, save
    from fastrbm.datasets import load_mnist

    if not output.resolve().parent.is_dir():
        raise click.ClickException(f"There is no folder {output.parent}.")
    model = DBNClassifier(verbose=1, random_state=seed)
    if mnist is None:
        X, y = load_digits(return_X_y=True)
        X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
    else:
        try:
            X_train, y_train, X_test, y_test = load_mnist(mnist or None)
        except (OSError, ValueError) as error:
            raise click.ClickException(f"Cannot load MNIST: {error}") from error
        model.set_params(**MNIST_RECIPE)
    layers = "-".join(map(str, (X_train.shape[1], *model.hidden_layer_sizes, 10)))
    click.echo(f"Training a {layers} deep belief network on {len(X_train):,} digits.")
    start = time.perf_counter()
    model.fit(X_train, y_train)
    seconds = time.perf_counter() - start
    save(model, output)
    click.echo(f"Training error: {1 - model.score(X_train, y_train):.2%}")
    click.echo(f"Test error: {1 - model.score(X_test, y_test):.2%}")
    click.echo(f"Time: {seconds:.1f} s")
    click.echo(f"Saved to {output}; open it with fastrbm.load.")
