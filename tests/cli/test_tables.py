"""`train`, `predict` and `certify`."""

import io
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, svm
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap.files.sheets import sheet
from dualgap.tables import encoder, training

IRIS = datasets.load_iris()
FEATURES = ["a", "b", "c", "d"]


@pytest.fixture
def iris(run):
    frame = pd.DataFrame(IRIS.data, columns=FEATURES).assign(species=IRIS.target_names[IRIS.target])
    frame.to_csv("iris.csv", index=False)
    return frame


def predictions(run, line):
    return pd.read_csv(io.StringIO(run(f"predict {line}").out), keep_default_na=False)


def test_a_messy_table_becomes_a_good_model(run, iris):
    iris.insert(0, "id", np.arange(150) + 500)
    iris["b"] = (iris["b"] * 1e4).mask(iris.index % 10 == 0)
    iris["site"] = ["north", "south", "?"] * 50
    iris.loc[3, "species"] = None
    iris.to_csv("messy.csv", index=False, sep=";", decimal=",")
    printed = run("train messy.csv --target Species -o m").out
    for part in (
        "id (identifier)",
        "b (15 missing)",
        "1 row with no target",
        "3 classes",
        "optimal",
    ):
        assert part in printed
    report = json.loads(run("train messy.csv --target 6 --json").out)
    assert report["held_out"]["score"]["accuracy"] > 0.93
    assert report["held_out"]["baseline"]["accuracy"] == pytest.approx(1 / 3, abs=0.01)
    assert np.sum(report["held_out"]["score"]["confusion"]) == 149
    assert "optimal" in run("certify m messy.csv").out

    found = predictions(run, "m messy.csv --keep id")
    assert found["id"].tolist() == iris["id"].tolist()
    assert found["prediction"].tolist() == dualgap.load("m").predict(iris).tolist()


def test_regression_equals_a_scaled_scikit_learn_model(run):
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X.assign(y=y).to_csv("d.csv", index=False)
    assert "regression of y" in run("train d.csv -t y -o m --set tol=1e-8").out
    reference = make_pipeline(StandardScaler(), svm.SVR(tol=1e-8))
    expected = (
        reference.fit(X, (y - y.mean()) / y.std(ddof=0)).predict(X) * y.std(ddof=0) + y.mean()
    )
    score = json.loads(run("predict m d.csv -o out.csv --json").out)["score"]
    np.testing.assert_allclose(pd.read_csv("out.csv")["prediction"], expected, atol=1e-3)
    assert score["mae"] == pytest.approx(abs(expected - y).mean())
    assert "root mean squared error" in run("predict m d.csv").err
    assert json.loads(run("certify m d.csv --json").out)["status"] == "optimal"


@pytest.mark.parametrize(("limit", "sizes"), [(150, [150, *[120] * 5]), (149, [150, 120])])
def test_preprocessing_never_sees_held_out_rows(run, iris, monkeypatch, limit, sizes):
    seen, fit = [], encoder.Encoder.fit
    monkeypatch.setattr(encoder.Encoder, "fit", lambda *a: seen.append(len(a[1])) or fit(*a))
    monkeypatch.setattr(training, "MAX_ROWS_TO_CROSS_VALIDATE", limit)
    run("train iris.csv -t species")
    assert seen == sizes


@pytest.mark.parametrize(
    ("options", "name", "parameters"),
    [
        ("--kernel poly --degree 2 --coef0 1 -C 3 --gamma 0.5", "SVC", {"C": 3, "gamma": 0.5}),
        ("--nu 0.2 --balanced", "NuSVC", {"nu": 0.2, "class_weight": "balanced"}),
        ("--penalty l1 --reg 0.01", "HingeClassifier", {"penalty": "l1", "reg": 0.01}),
        ("--model linear --set fit_intercept=True", "LinearSVC", {"fit_intercept": True}),
        ("--model nystroem", "NystroemSVC", {}),
        ("--tune", "SVC", {}),
    ],
)
def test_options_choose_the_model(run, iris, options, name, parameters):
    report = json.loads(run(f"train iris.csv -t species -o m --json {options}").out)
    assert report["model"]["name"] == name
    assert parameters.items() <= report["model"]["parameters"].items()
    assert report["held_out"]["score"]["accuracy"] > 0.9
    assert "optimal" in run("certify m iris.csv").out


def test_a_picture(run, iris):
    run("train iris.csv -t species --drop a --drop b --plot p.svg")
    assert "virginica" in Path("p.svg").read_text()
    iris.assign(a=iris["a"] * 1000).to_csv("large.csv", index=False)
    run("train large.csv -t a --plot p.svg")
    assert "7000" in Path("p.svg").read_text()


def test_columns_are_matched_by_name_or_else_by_position(run, iris, monkeypatch):
    run("train iris.csv -t species -o m")
    expected = predictions(run, "m iris.csv")
    monkeypatch.setattr(sheet, "BATCH_CELLS", 1)
    iris[["d", "c", "b", "a"]].rename(columns=str.upper).assign(e=1).to_csv("named.csv")
    iris.to_csv("whole.csv", header=False, index=False)
    iris[FEATURES].to_csv("bare.csv", header=False, index=False)
    Path("trailing.csv").write_text(Path("whole.csv").read_text().replace("\n", ",\n"))
    run("train trailing.csv -t 5 -o headless")
    assert predictions(run, "headless trailing.csv").equals(expected)
    for line in (
        "m named.csv",
        "m whole.csv",
        "m bare.csv",
        "headless bare.csv",
        "headless iris.csv --header",
    ):
        assert predictions(run, line).equals(expected)


def test_a_first_row_with_a_rare_category_is_not_lost(run):
    Path("t.csv").write_text("1.5,red,a\n2.5,blue,b\n" * 5)
    Path("new.csv").write_text("1.5,red\n" + "2.5,blue\n" * 8)
    run("train t.csv -t 3 -o m")
    assert predictions(run, "m new.csv")["prediction"].tolist() == ["a", *"b" * 8]


def test_options_for_reading_and_a_terminal(run, monkeypatch):
    Path("t.txt").write_text("x~y\n" + "1,234~é\n-9~\x1bb\n2,500~\x1bb\n" * 5, "cp1252")
    told = "--separator ~ --decimal , --encoding cp1252"
    for stream in (sys.stdout, sys.stderr):
        monkeypatch.setattr(stream, "isatty", lambda: True)
    assert "x (5 missing)" in run(f"train t.txt -t y -o m --missing -9 {told}").out
    assert run(f"predict m t.txt {told}").out.startswith("prediction\né\n\\x1bb\n")
    for option in ("--encoding rot13", "--separator ab"):
        assert "Invalid value" in run(f"predict m t.txt {option}", code=2).err


def test_probabilities_and_decision_values(run, iris, refused):
    run("train iris.csv -t species -o plain")
    assert "--probability" in refused("predict plain iris.csv --probabilities -o out")
    run("train iris.csv -t species -o m --probability")
    found = predictions(run, "m iris.csv --probabilities --decision")
    for kind in ("probability_", "decision_"):
        assert (found.filter(like=kind).idxmax(axis=1) == kind + found["prediction"]).all()
    np.testing.assert_allclose(found.filter(like="probability").sum(axis=1), 1)


def test_libsvm_text_needs_no_target_and_keeps_its_labels(run):
    Path("rows").write_text("".join(f"+1 qid:1 {k}:1 90:3\n-1 {k}:1 99:2\n" for k in range(1, 20)))
    Path("new").write_text("90:3 2000000000:1\n3:1 99:2\n")
    assert "sparse" in run("train rows -o m").out
    assert "LIBSVM text" in run("train rows -t 9", code=1).err
    assert run("predict m new").out == "prediction\n+1\n-1\n"
    assert "optimal" in run("certify m rows").out


def test_labels_and_names_stay_text(run):
    labels = ["=1+1", "\x1b[31m[bold]", "-", "-2"]
    rows = {"@x\x1b": np.repeat([0, 1, 2, 3], 5), "y": np.repeat(labels, 5)}
    pd.DataFrame(rows).to_csv("t.csv", index=False)
    printed = run("train t.csv -t y -o m -C 100").out
    assert "\x1b" not in printed
    assert r"\x1b[31m[bold]" in printed
    found = predictions(run, "m t.csv --keep 1 --keep y")
    assert found.columns[0] == "'@x\x1b"
    assert found["prediction"].unique().tolist() == ["'=1+1", *labels[1:]]
    assert found["y"].equals(found["prediction"])
    assert "lest a spreadsheet run them: 5, such as '=1+1'" in run("predict m t.csv").err
    assert "lest" not in run("predict m t.csv --keep 1 -o out.parquet").err
    assert pd.read_parquet("out.parquet")["prediction"].unique().tolist() == labels


def test_parquet_output_keeps_types_and_every_row_keeps_its_place(run, iris):
    run("train iris.csv -t species -o m")
    keys = pd.DataFrame({"n": 2**60 + iris.index, "key": [" +44 ", "", None] * 50})
    iris.loc[1] = None
    Path("parts").mkdir()
    iris.join(keys).to_parquet("parts/0")
    run("predict m parts --keep n --keep key -o out.parquet")
    found = pd.read_parquet("out.parquet")
    assert found[["n", "key"]].equals(keys)
    assert "would change the table" in run("predict m parts -o parts/1", code=1).err
    iris.to_csv("gap.csv", index=False)
    iris.to_excel("gap.xlsx", index=False)
    for name in ("gap.csv", "gap.xlsx"):
        printed = run(f"predict m {name}")
        assert printed.out.split()[1:] == found["prediction"].tolist()
        assert "each kept in its place: 1." in printed.err


def test_new_categories_and_classes_are_reported(run):
    Path("t.csv").write_text("x,y\n" + "red,a\nblue,b\n" * 5 + "red,rare\n")
    Path("new.csv").write_text("x,y\nRED,a\ngreen,c\n")
    run("train t.csv -t y -o m")
    printed = run("predict m new.csv").err
    assert "'x' is a category that training never saw: 1" in printed
    assert "counted as errors: 1" in printed


def test_tuning_passes_over_a_fold_that_trains_on_one_class(run):
    Path("t.csv").write_text("x,y\n1.5,a\n2.5,b\n1.25,a\n")
    printed = run("train t.csv -t y --tune")
    assert "tuned" in printed.out
    assert "failed" not in printed.err


def test_the_report_says_when_a_model_has_learned_nothing(run, iris):
    iris.assign(e=np.arange(150) % 3, f=np.arange(150) % 2 * 1.5).to_csv("t.csv", index=False)
    assert "hardly" not in run("train t.csv -t species").out
    printed = " ".join(run("train t.csv -t e").out.split())
    assert "hardly tells the classes apart" in printed
    assert "--task regression overrides" in printed
    Path("u.csv").write_text("x,y\n" + "1.5,a\n2.5,a\n" * 6 + "1.5,b\n2.5,b\n" * 2)
    assert "apart. --tune or --balanced may help." in run("train u.csv -t y").out
    assert "apart. It may need other" in run("train u.csv -t y --tune --balanced").out
    assert "no better than the mean" in run("train t.csv -t f --task regression").out
    assert "e: The model hardly" in run("train t.csv -t species -t e").out


def test_a_header_that_training_did_not_have_is_named(run, iris, refused):
    iris.to_csv("bare.csv", header=False, index=False)
    run("train bare.csv -t 5 -o m")
    assert "give --header" in refused("predict m iris.csv")
    assert "use dualgap predict" in refused("svm-predict iris.csv m out")


def test_many_classes_list_the_commonest_confusions(run):
    Path("t.csv").write_text("x,y\n" + "".join(f"{k // 2}.5,c{k}\n" for k in range(14)) * 5)
    assert "Commonest confusions" in run("train t.csv -t y").out


def test_certify_rejects_other_data(run, iris):
    run("train iris.csv -t species -o m")
    iris.assign(c=iris["c"] + 0.5).to_csv("other.csv", index=False)
    assert "optimal" not in run("certify m other.csv", code=1).out


def test_models_from_python_and_from_libsvm(run, iris, refused):
    named = make_pipeline(StandardScaler(), dualgap.SVC()).set_output(transform="pandas")
    named.fit(iris[FEATURES], iris["species"])
    plain, outliers = (
        dualgap.SVC().fit(IRIS.data, IRIS.target),
        dualgap.OneClassSVM().fit(IRIS.data),
    )
    for name, model in (("named", named), ("plain", plain), ("outliers", outliers)):
        dualgap.save(model, name)
    datasets.dump_svmlight_file(IRIS.data, IRIS.target, "rows", zero_based=False)
    run("svm-train rows libsvm")
    for line, expected in [
        ("named iris.csv", named.predict(iris[FEATURES])),
        ("plain iris.csv --target species", plain.predict(IRIS.data)),
        ("plain rows", plain.predict(IRIS.data)),
        ("outliers rows", outliers.predict(IRIS.data)),
        ("libsvm rows", dualgap.load("libsvm").predict(IRIS.data)),
    ]:
        assert predictions(run, line)["prediction"].tolist() == expected.tolist()
    for line in ("named iris.csv --target species", "plain rows", "outliers rows"):
        assert "optimal" in run(f"certify {line}").out

    Path("gap.csv").write_text("a,b,c,d\n1,2,3,4\n1,,3,4\n")
    Path("wide").write_text("1 1:1 5:1\n")
    assert "line 3: this model cannot fill in" in refused("predict named gap.csv")
    assert "features 1 to 4, but not 5" in refused("predict plain wide")
    assert "takes 4 features" in refused("predict plain iris.csv")
    assert "--target" in refused("certify named iris.csv")
    assert "LIBSVM" in refused("certify libsvm rows")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train iris.csv", "Give --target"),
        ("train iris.csv -t specis", "Did you mean 'species'?"),
        ("train iris.csv -t 6", "The columns are 'a', 'b'"),
        ("train absent.csv -t y", "absent.csv: No such file"),
        ("train iris.csv -t species -o iris.csv", "would overwrite"),
        ("train iris.csv -t species -o nowhere/m", "no folder"),
        (
            "train iris.csv -t species --task regression",
            "line 2, column 'species': 'setosa' is not",
        ),
        ("train iris.csv -t species -C -1 -o m", "'C' parameter"),
        ("train iris.csv -t species --epsilon 1", "no parameter 'epsilon'"),
        ("train iris.csv -t species --set tol", "NAME=VALUE"),
        ("train iris.csv -t species --tune -C 2", "one or the other"),
        ("train iris.csv -t species --kernel chi2", "Cannot fit iris.csv"),
        ("train iris.csv -t species --plot p.doc -o new", "p.doc"),
        ("train iris.csv -t a --model hinge", "does not do regression"),
        ("train late.csv -t a --drop b --drop c --drop d", "no column to learn from"),
        ("predict m late.csv -o out", "line 302, column 'b': 'two' is not a number"),
        ("predict m late.csv", "line 302"),
        ("predict m short.csv", "no column 'd'"),
        ("predict m iris.csv -o m", "would overwrite"),
        ("predict iris.csv m", "not a model"),
        ("certify m late.csv", "line 302"),
    ],
)
def test_bad_input_gets_one_line_and_no_output(run, iris, refused, monkeypatch, line, message):
    monkeypatch.setattr(sheet, "BATCH_CELLS", 1)
    Path("late.csv").write_text("a,b,c,d\n" + "1,2,3,4\n" * 300 + "2,two,3,4\n")
    Path("short.csv").write_text("a,b,c\n1,2,3\n")
    run("train iris.csv -t species -o m")
    assert message in refused(line)


def test_classes_that_leave_no_hard_margin_are_named(refused, tmp_path):
    rows = [f"{k // 2},{('cat', 'dog')[k % 2]}" for k in range(20)]
    (tmp_path / "pets.csv").write_text("\n".join(["size,kind", *rows]))
    message = refused("train pets.csv --target kind -C inf -o pets.model")
    assert "The classes 'cat' and 'dog' cannot be separated" in message
