"""`fastrbm demo`."""

import time
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
lazy from sklearn.datasets import load_digits
lazy from sklearn.model_selection import train_test_split

from fastrbm.cli import options
from fastrbm.cli.messages import shows_progress
lazy from fastrbm import DBNClassifier, save
lazy from fastrbm.cli.fitted import Fitted
lazy from fastrbm.cli.pictures import Scene
lazy from fastrbm.datasets import load_mnist

# Chosen by training on the first 50,000 training images, and scoring on the other 10,000.
MNIST_RECIPE: dict[str, Any] = {
    "hidden_layer_sizes": (500, 500, 2000),
    "pretrain_iter": 15,
    "max_iter": 30,
    "input_dropout": 0.2,
    "dropout": 0.1,
    "weight_decay": 0.02,
}


@click.command()
@click.option(
    "--mnist",
    is_flag=False,
    flag_value="",
    metavar="[DIR]",
    help="Use MNIST, from DIR, from $FASTRBM_DATA/mnist, or else downloaded.",
)
@options.output("Where to save the model", (".npz",), default="fastrbm-demo.npz", show_default=True)
@options.threads
@click.option("--seed", default=0, show_default=True, type=click.IntRange(0))
def demo(mnist: str | None, output: Path, seed: int) -> None:
    """Train a deep belief network on handwritten digits.

    It saves the model and a picture. Without --mnist it uses scikit-learn's 8 x 8 digits,
    and needs no network.
    """
    model = DBNClassifier(verbose=shows_progress(), random_state=seed)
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
    save(model.set_params(verbose=0), output)
    click.echo(f"Training error: {1 - model.score(X_train, y_train):.2%}")
    click.echo(f"Test error: {1 - model.score(X_test, y_test):.2%}")
    click.echo(f"Time: {seconds:.1f} s")
    click.echo(f"Saved to {output}; open it with fastrbm.load.")
    if find_spec("matplotlib"):
        picture = output.with_suffix(".png")
        Scene(Fitted(model), None, X_test, y_test).draw(["filters", "confusion"], picture)
        click.echo(f"Drew its filters and its test answers in {picture}.")
