"""`dualgap export`, of the models that `train` writes."""

from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file
from sklearn.pipeline import make_pipeline

import dualgap

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(90, 3)).round(2) * [1, 10, 100]
Y = np.array([-1, 4, 10])[np.digitize(X[:, 0] + RANDOM.normal(size=90), [-0.5, 0.5])]
TABLE = pd.DataFrame(
    {
        "size": np.where(np.arange(90) % 9, X[:, 0], np.nan),
        "label": X[:, 1],  # also the name of an output
        "colour": ["red", "grün", ""] * 30,
        "kind": [f"k{y}" for y in Y],
        "price": X @ [1, 0.1, 0.01] + 500,
    }
)
NEW = TABLE.assign(colour=["red", "NA", "pink"] * 30)


def run_onnx(model):
    session = onnxruntime.InferenceSession(model)
    columns = {"X": X} | {name: NEW[name].to_numpy() for name in NEW}
    found = session.run(None, {i.name: columns[i.name.rstrip("_")] for i in session.get_inputs()})
    return dict(zip((output.name for output in session.get_outputs()), found, strict=True))


def test_a_tables_columns_are_the_inputs_of_onnx(run):
    TABLE.to_csv("table.csv", index=False)
    run("train table.csv --target kind --probability -o one")
    assert "Inputs: size, label_, colour, price." in run("export one -o one.onnx").err
    found, model = run_onnx("one.onnx"), dualgap.load("one")
    assert_array_equal(found["label"], model.predict(NEW))
    assert_allclose(found["probabilities"], model.predict_proba(NEW), atol=1e-9)

    run("train table.csv --target kind --target price -o two")
    run("export two -o two.onnx")
    found, (kind, price) = run_onnx("two.onnx"), dualgap.load("two").parts
    assert_array_equal(found["kind/label"], kind.predict(NEW))
    assert_allclose(found["price/prediction"], price.predict(NEW))


@pytest.mark.parametrize("columns", [["size", "colour"], ["colour"], ["price"]])
def test_a_table_encoder_in_a_pipeline(columns):
    model = make_pipeline(dualgap.TableEncoder(), dualgap.SVR()).fit(TABLE[columns], Y)
    found = run_onnx(dualgap.to_onnx(model).SerializeToString())
    assert_allclose(found["prediction"], model.predict(NEW[columns]), atol=1e-9)


@pytest.mark.parametrize("task", ["classification", "regression"])
def test_a_model_of_libsvm_text_goes_to_both_formats(run, task):
    dump_svmlight_file(X, Y, "rows", zero_based=False)
    run(f"train rows --task {task} -o model")
    run("export model -o model.libsvm --range ranges --no-break-ties")
    run("export model -o model.onnx --no-break-ties")
    Path("scaled").write_text(run("svm-scale -r ranges rows").out)
    run("svm-predict scaled model.libsvm predicted")
    model = dualgap.load("model")
    if task == "classification":
        model.estimator.set_params(break_ties=False)
    expected = model.predict(X).astype(float)
    assert_allclose(np.loadtxt("predicted"), expected, atol=1e-3)  # svm-scale prints six digits
    assert_allclose(next(iter(run_onnx("model.onnx").values())).astype(float), expected)


def test_refusals(run, refused):
    dump_svmlight_file(X, Y, "rows", zero_based=False)
    TABLE.assign(day=pd.date_range("2024-01-13", periods=90)).to_csv("table.csv", index=False)
    run("train rows -o model")
    run("train table.csv --target price -o dated")
    assert "--format" in refused("export model -o out")
    assert "--range" in refused("export model -o out.libsvm --no-break-ties")
    assert "--no-break-ties" in refused("export model -o out.libsvm --range ranges")
    assert "overwrite" in refused("export model -o model --format onnx")
    assert "'day' holds dates" in refused("export dated -o out.onnx")
    assert "ONNX" in refused("export dated -o out.libsvm")
