import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastrbm
from fastrbm import RBM, SOM
from fastrbm.cli import training
from fastrbm.io import read_table

CLASSIFY = "train mlp-classifier iris.csv --target species --seed 0 -o m.npz"


def test_annealing_does_without_scikit_learn(tmp_path):
    (tmp_path / "edge.txt").write_text("2 1\n1 2 1\n")
    code = "from fastrbm.cli import main; import sys; main(sys.argv[1:], standalone_mode=False)\n"
    code += "assert 'sklearn' not in sys.modules"
    command = [sys.executable, "-c", code, "anneal", "edge.txt", "-o", "reads.csv"]
    assert "cut" in subprocess.check_output(command, text=True, cwd=tmp_path)


def test_tables_are_learnt_and_answered_without_pandas(tmp_path):
    code = """if True:
        import sys
        from fastrbm.cli import main
        open("rows.csv", "w").write("id,a,b,c\\n1,1,2,x\\n2,3,5,y\\n3,4,4,x\\n")
        main("train perceptron rows.csv --target c -o m.npz".split(), standalone_mode=False)
        main("predict m.npz rows.csv -o answers.parquet".split(), standalone_mode=False)
        assert "pandas" not in sys.modules
        from pyarrow import parquet
        assert list(parquet.read_table("answers.parquet").to_pandas().id) == ["1", "2", "3"]
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_saved_scaler_is_the_one_that_scikit_learn_would_fit(run, iris):
    X = iris[["sepal", "petal"]].assign(constant=0.1)
    X.iloc[3, 0] = np.nan
    weights = np.arange(150) % 3
    X.assign(w=weights).to_csv("gaps.csv", index=False)
    run("train som gaps.csv --weights w --n-iter 1 -o map.npz")
    saved = fastrbm.load("map.npz")
    expected = StandardScaler().set_output(transform="pandas").fit(X, sample_weight=weights)
    pd.testing.assert_frame_equal(saved[0].transform(X), expected.transform(X))
    assert list(saved[1].feature_names_in_) == list(X)


def test_a_run_loads_what_is_seldom_used_only_when_it_is(tmp_path):
    code = """if True:
        import sys
        from fastrbm.cli import main
        open("rows.csv", "w").write("a,b\\n1,2\\n3,5\\n4,4\\n")
        main("train som rows.csv -o map.npz".split(), standalone_mode=False)
        assert not {"scipy.stats", "scipy.optimize", "numpy.f2py.crackfortran"} & set(sys.modules)
        from numpy.testing import assert_equal
        from sklearn.preprocessing import PowerTransformer
        assert_equal(PowerTransformer().fit_transform([[1], [2]]).round(6), [[-1], [1]])
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_the_package_describes_itself_without_the_optional_packages():
    code = "import sys; sys.modules.update(matplotlib=None, dask=None, numba=None, dimod=None)\n"
    code += "import fastrbm; help(fastrbm)"
    assert "class RBM" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_help_imports_nothing_heavy():
    code = "from fastrbm.cli import main; main(['-h'], standalone_mode=False); import sys\n"
    code += "assert 'numpy' not in sys.modules"
    assert "Examples" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_from_a_table_to_a_map_and_its_picture(run, iris):
    assert "id (id); species (text)" in run("train som iris.csv --shape 5x7 -o map.npz").stderr
    X = iris.iloc[:, 1:5]
    expected = make_pipeline(StandardScaler(), SOM((5, 7))).fit(X).predict(X)
    np.testing.assert_array_equal(fastrbm.load("map.npz").predict(X), expected)
    run("predict map.npz iris.csv -o units.xlsx")
    units = read_table("units.xlsx")
    assert units["id"].tolist() == iris["id"].tolist()
    np.testing.assert_array_equal(units["unit row"] * 7 + units["unit column"], expected)
    drawn = run.json("plot map.npz iris.csv --target species -o map.png")["drawn"]
    assert drawn == ["u-matrix", "hits", "labels", "planes"]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    assert "u-matrix, planes, mesh" in run.error("plot map.npz --kind hits -o map.png")


@pytest.mark.filterwarnings("error")
def test_a_pipeline_whose_first_model_changes_the_columns(run, iris):
    X, y = iris.iloc[:, 1:5], iris["species"]
    pipeline = make_pipeline(SOM((2, 3)), fastrbm.LogisticRegression()).fit(X, y)
    fastrbm.save(pipeline, "m.npz")
    run("predict m.npz iris.csv -o answers.csv")
    assert read_table("answers.csv").iloc[:, -1].tolist() == pipeline.predict(X).tolist()
    assert run.json("plot m.npz iris.csv --target species -o m.png")["drawn"]
    run("train logistic-regression iris.csv --target species --resume -o m.npz")
    assert fastrbm.load("m.npz").score(X, y) > 0.9


def test_gaps_are_filled_in_the_units_of_the_file(run, iris):
    iris.loc[0, "petal"] = np.nan
    iris.to_csv("gaps.csv", index=False)
    run("train som gaps.csv -o map.npz")
    filled = run.table("transform map.npz gaps.csv --method impute")
    assert filled["petal"][0] == pytest.approx(1.4, abs=0.2)
    assert filled["sepal"].tolist() == iris["sepal"].tolist()
    train = CLASSIFY.replace("iris", "gaps")
    assert "gaps.csv has no value at data row 1, column 'petal'" in run.error(train)
    assert run.json(f"{train} --drop-incomplete")["rows"] == 149


def test_rescaling_hides_no_fill_value_and_heeds_weights(run, iris):
    iris.loc[5, "petal"] = 1e20
    iris.to_csv("iris.csv", index=False)
    assert "1e+20 at data row 6, column 'petal'" in run.error("train som iris.csv -o map.npz")
    iris.replace(1e20, 999).assign(w=(iris.index != 5) * 1).to_csv("iris.csv", index=False)
    run("train som iris.csv --weights w -o map.npz")
    assert fastrbm.load("map.npz")[0].mean_[2] == pytest.approx(iris["petal"].drop(5).mean())


def test_columns_are_matched_by_name(run, iris):
    run(f"{CLASSIFY} --ignore 'sepal width'")
    expected = run.table("predict m.npz iris.csv --probabilities")
    assert (expected["predicted species"] == iris["species"]).mean() > 0.9
    assert run.json("score m.npz iris.csv")["accuracy"] > 0.9
    other = iris.iloc[:, ::-1].assign(extra=1).rename(columns={"petal": "PETAL"})
    other.to_csv("other.csv", index=False, sep=";", decimal=",")
    found = run.table("predict m.npz other.csv --probabilities")
    pd.testing.assert_frame_equal(found, expected, check_like=True)
    iris.drop(columns="sepal").to_csv("less.csv", index=False)
    assert "less.csv has no column 'sepal'" in run.error("predict m.npz less.csv")


@pytest.mark.parametrize(
    ("labels", "classes"),
    [(["01", "1.10", "1.1"], ["01", "1.1", "1.10"]), (["2.0", "10", "-1"], [-1, 2, 10])],
)
def test_classes_keep_their_spelling(labels, classes, run, iris):
    iris.assign(species=np.repeat(labels, 50)).to_csv("iris.csv", index=False)
    run(CLASSIFY)
    assert run.json("show m.npz")["classes"] == classes
    assert run.json("score m.npz iris.csv")["accuracy"] > 0.9


def test_labels_that_look_like_formulas_or_like_each_other(run, iris):
    iris.replace("setosa", "=1+1").to_csv("iris.csv", index=False)
    run(CLASSIFY)
    assert run("predict m.npz iris.csv").stdout.splitlines()[1] == '"000","\'=1+1","\'=1+1"'
    assert run.json("predict m.npz iris.csv")[0]["predicted species"] == "=1+1"
    iris.replace("virginica", "Setosa").to_csv("iris.csv", index=False)
    assert "both 'setosa' and 'Setosa'" in run.error(CLASSIFY)


def test_files_without_a_header(run, iris):
    iris.iloc[:, 3:5].to_csv("my-idx.csv", index=False, header=False)
    iris["species"].to_csv("labels.txt", index=False, header=False)
    run("train logistic-regression my-idx.csv --columns 2,1 --labels labels.txt -o m.npz")
    assert run.json("score m.npz my-idx.csv --labels labels.txt")["accuracy"] > 0.9


def test_a_file_of_labels_must_follow_the_ids_of_the_data(run, iris):
    train = "train logistic-regression iris.csv --labels labels.csv -o m.npz"
    iris[["id", "species"]].to_csv("labels.csv", index=False)
    assert len(run.json(train)["classes"]) == 3
    iris[["id", "species"]][::-1].to_csv("labels.csv", index=False)
    assert "differ in 'id' at data row 1" in run.error(train)


def test_arrays_and_a_file_of_labels(run):
    pixels = np.random.default_rng(0).integers(256, size=(40, 4, 4), dtype=np.uint8)
    Path("images-idx3-ubyte").write_bytes(
        bytes([0, 0, 8, 3, 0, 0, 0, 40, *[0, 0, 0, 4] * 2]) + pixels.tobytes()
    )
    np.save("labels.npy", pixels[:, 0, 0] > 127)
    run("train mlp-classifier images-idx3-ubyte --labels labels.npy --seed 0 -o m.npz")
    assert run.json("score m.npz images-idx3-ubyte --labels labels.npy")["accuracy"] > 0.9
    assert "--binarize" in run.error("train rbm images-idx3-ubyte -o rbm.npz")
    run("train rbm images-idx3-ubyte --binarize 127 --n-components 5 --seed 1 -o rbm.npz")
    run("transform rbm.npz images-idx3-ubyte --threads 2 -o hidden.npy")
    bits = pixels.reshape(40, 16) > 127
    np.testing.assert_array_equal(np.load("hidden.npy"), RBM(5, random_state=1).fit_transform(bits))
    draws = [run(f"sample rbm.npz {seed}").stdout for seed in ("--seed 1", "--seed 1", "", "")]
    assert draws[0] == draws[1] != draws[2] != draws[3]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train forest iris.csv -o m.npz", "Choose from boltzmann-machine"),
        ("train som nothing.csv -o m.npz", "does not exist"),
        ("train som iris.csv -o nowhere/m.npz", "no folder"),
        ("train som iris.csv -o iris.csv", "would be lost"),
        ("train som iris.csv --n-iter many -o m.npz", "n_iter must be an integer"),
        ("train som iris.csv --columns sepal,species -o m.npz", "'setosa' in data row 1"),
        ("train mlp-classifier iris.csv -o m.npz", "--target"),
        (f"{CLASSIFY} --solver sgd --learning-rate-init 1e6", "diverged"),
        (f"{CLASSIFY} --resume", "holds a SOM"),
        ("predict iris.csv iris.csv", "not a usable fastrbm model"),
        ("predict m.npz iris.csv -o out.doc", "must end in"),
        ("sample m.npz", "cannot sample"),
        ("anneal iris.csv", "line 1"),
        ("--nonsense", "No such option"),
    ],
)
def test_a_failure_is_one_line_and_damages_nothing(command, cause, run, iris):
    run("train som iris.csv --shape 2x2 -o m.npz")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert cause in run.error(command)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(os.name == "nt", reason="sends a signal")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_saves_and_resume_goes_on(number, run, iris, monkeypatch):
    def signal_soon():
        start = time.process_time()  # not the clock, which runs on while a busy machine waits
        while time.process_time() < start + 1.5:
            time.sleep(0.05)
        os.kill(os.getpid(), number)

    def signalled(*args, fit=training._fit):
        threading.Thread(target=signal_soon, daemon=True).start()
        fit(*args)

    train = "train rbm iris.csv --n-components 4"
    run(f"{train} --rescale range -o m.npz")
    whole = Path("m.npz").read_bytes()
    with monkeypatch.context() as patch:
        patch.setattr(training, "_fit", signalled)
        message = run.error(f"{train} --rescale range --n-iter 100000000 -o m.npz")
    assert message.endswith("--resume -o m-interrupted.npz")
    assert Path("m.npz").read_bytes() == whole
    before = fastrbm.load("m-interrupted.npz")[-1].n_updates_
    run(f"{train} --n-iter 2 --resume -o m-interrupted.npz")
    assert fastrbm.load("m-interrupted.npz")[-1].n_updates_ == before + 30 > 30


def test_anneal(run):
    Path("ring.txt").write_text(
        "5 5\n" + "".join(f"{i + 1} {(i + 1) % 5 + 1} 1\n" for i in range(5))
    )
    assert run.json("anneal ring.txt --n-reads 3 --seed 0 -o reads.csv")["cut"] == 4
    assert pd.read_csv("reads.csv").shape == (3, 6)
    Path("small").write_text("c a comment\n\np qubo 0 2 2 1\n0 0 1\n1 1 -2\n0 1 5\n")
    lowest, highest = run.json("anneal small"), run.json("anneal small --maximize")
    assert (lowest["objective"], lowest["state"]) == (-2, [0, 1])
    assert (highest["objective"], highest["state"]) == (4, [1, 1])
