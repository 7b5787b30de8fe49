"""Whole runs of the command, start-up included, beside the script that a user would write."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

from fastrbm.io.tables import Table

READ = "import sys, joblib, pandas\nX = pandas.read_csv(sys.argv[1], engine='pyarrow')\n"
JOBS = {  # the command, the peer, and its script
    "train som": (
        "train som {} --ignore y --n-iter 2 -o som.npz",
        "MiniSom",
        "from minisom import MiniSom\n"
        "X = X.drop(columns='y').to_numpy(); X = (X - X.mean(0)) / X.std(0)\n"
        "som = MiniSom(10, 10, X.shape[1])\n"
        "som.train_batch_offline(X, 2); joblib.dump(som.get_weights(), 'som.pkl')",
    ),
    "train rbm": (
        "train rbm {} --ignore y --binarize 1 --n-components 100 --n-iter 2 --batch-size 100 "
        "-o rbm.npz",
        "scikit-learn",
        "from sklearn.neural_network import BernoulliRBM\n"
        "X = (X.drop(columns='y').to_numpy() > 1).astype('f4')\n"
        "joblib.dump(BernoulliRBM(100, n_iter=2, batch_size=100).fit(X), 'rbm.pkl')",
    ),
    "transform": (
        "transform rbm.npz {} -o hidden.parquet",
        "scikit-learn",
        "X = (X.drop(columns='y').to_numpy() > 1).astype('f4')\n"
        "pandas.DataFrame(joblib.load('rbm.pkl').transform(X)).to_parquet('hidden.parquet')",
    ),
    "train mlp-classifier": (
        "train mlp-classifier {} --target y --solver adam --max-iter 5 -o mlp.npz",
        "scikit-learn",
        "from sklearn.neural_network import MLPClassifier\n"
        "y = X.pop('y'); model = MLPClassifier(max_iter=5).fit(X.astype('f4'), y)\n"
        "joblib.dump(model, 'mlp.pkl')",
    ),
    "predict": (
        "predict mlp.npz {} -o predicted.csv",
        "scikit-learn",
        "y = joblib.load('mlp.pkl').predict(X.drop(columns='y').astype('f4'))\n"
        "pandas.Series(y).to_csv('predicted.csv', index=False)",
    ),
}


def python(*arguments, folder=None):
    subprocess.run([sys.executable, *arguments], cwd=folder, check=True, capture_output=True)


def random_table(n_rows, n_columns):
    values = np.random.default_rng(0).standard_normal((n_columns, n_rows)).round(6)
    return pa.table({f"x{i}": column for i, column in enumerate(values)})


def test_help(race):
    race("--help", "fastrbm", lambda: python("-m", "fastrbm", "--help"))


@pytest.fixture(
    scope="module",
    params=[(100, 7), (500_000, 7), (20_000, 500), (200, 20_000)],
    ids=lambda shape: f"{shape[0]}x{shape[1]}",
)
def file(request, tmp_path_factory):
    table = random_table(*request.param)
    path = tmp_path_factory.mktemp("command") / "{:,} x {:,}.csv".format(*request.param)
    csv.write_csv(table.append_column("y", [(table["x0"].to_numpy() > 0) * 1]), path)
    return path


@pytest.mark.parametrize("who", ["fastrbm", "peer"])
@pytest.mark.parametrize("job", JOBS)
def test_a_run(race, file, job, who):
    command, peer, script = JOBS[job]
    arguments = ["-m", "fastrbm", *(word.format(file) for word in command.split())]
    if who == "peer":
        arguments, who = ["-c", READ + script, file], peer
    race(f"{job}, {file.stem}", who, lambda: python(*arguments, folder=file.parent), rounds=1)


@pytest.mark.parametrize("who", ["fastrbm", "dwave-samplers"])
def test_anneal(race, public_data, who):
    script = (
        "import sys, numpy; from dwave.samplers import SimulatedAnnealingSampler as Sampler\n"
        "J = {(i, j): w for i, j, w in numpy.loadtxt(sys.argv[1], int, skiprows=1).tolist()}\n"
        "Sampler().sample_ising({}, J, num_reads=64, num_sweeps=1000)"
    )
    start = ["-m", "fastrbm", "anneal"] if who == "fastrbm" else ["-c", script]
    race("anneal, G22", who, lambda: python(*start, public_data("gset") / "G22.txt"), rounds=1)


@pytest.fixture(scope="module", params=["csv", "parquet"])
def gigabyte(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("large") / f"table.{request.param}"
    part = random_table(100_000, 20)
    if request.param == "csv":
        csv.write_csv(pa.concat_tables([part] * 54), path)
    else:
        table = pa.concat_tables([part] * 63)
        parquet.write_table(table, path, use_dictionary=False, compression="none")
    yield path
    path.unlink()


@pytest.mark.parametrize("who", ["fastrbm", "PyArrow", "PyArrow, then to one matrix"])
def test_loading(race, gigabyte, who):
    def ours():
        table = Table(gigabyte)
        table.numbers(table.names)

    def arrow():
        table = (csv.read_csv if gigabyte.suffix == ".csv" else parquet.read_table)(gigabyte)
        if "matrix" in who:
            np.ascontiguousarray(table.to_pandas())

    run, rounds = ours if who == "fastrbm" else arrow, 2 if gigabyte.suffix == ".csv" else 6
    race(f"load 1 GB {gigabyte.suffix}", who, run, rounds=rounds)
