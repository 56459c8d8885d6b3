"""`train` on text and dates, and with metrics, groups, several targets and anomalies."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets, metrics
from sklearn.inspection import permutation_importance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler

import dualgap

rng = np.random.default_rng(0)
TABLE = pd.DataFrame(rng.normal(size=(120, 3)).round(3), columns=["a", "b", "c"])
TABLE["churn"] = np.where(TABLE.a + rng.normal(size=120) / 2 > 0.7, "left", "stayed")
FILLERS = ["my", "card", "was", "again", "today", "please"]
NOTES = [
    " ".join([*rng.choice(FILLERS, 5), "awful" if y == "left" else "fine"]) for y in TABLE.churn
]


def report(run, line):
    return json.loads(run(f"{line} --json").out)


def test_text_and_dates_are_used_and_reported(run):
    days = pd.date_range("2024-01-01", periods=120)
    table = TABLE[["churn"]].assign(note=NOTES, day=days.strftime("%d/%m/%Y"))
    table.to_csv("t.csv", index=False)
    printed = run("train t.csv -t churn -o m").out
    for part in ("day (trend, week)", "Free text   note (", "LinearSVC", "ROC curve"):
        assert part in printed
    assert report(run, "train t.csv -t churn")["held_out"]["score"]["accuracy"] > 0.97
    assert report(run, "train t.csv -t churn --gamma 1")["model"]["name"] == "SVC"
    assert "optimal" in run("certify m t.csv").out
    table.assign(day=days).to_parquet("t.parquet")
    table.assign(day=days.strftime("%m/%d/%Y")).to_csv("us.csv", index=False)
    expected = run("predict m t.csv --decision").out
    assert run("predict m t.parquet --decision").out == expected
    assert "day first" in run("predict m us.csv", code=1).err
    assert run("predict m us.csv --decision --date-order mdy").out == expected

    pipeline = make_pipeline(dualgap.TableEncoder(), MaxAbsScaler(), dualgap.LinearSVC())
    dualgap.save(pipeline.fit(table[["note", "day"]], table.churn), "python")
    assert run("predict python t.csv").out.split()[1:] == pipeline.predict(table).tolist()
    assert "optimal" in run("certify python t.csv --target churn").out


def test_a_loaded_model_works_with_scikit_learn(run):
    TABLE.to_csv("t.csv", index=False)
    run("train t.csv -t churn -o m --probability")
    model, X = dualgap.load("m"), TABLE[["a", "b", "c"]]
    predicted = model.predict(X)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == predicted).all()
    assert model.predict(X.iloc[3].to_dict()).tolist() == [predicted[3]]
    assert model.score(TABLE) == model.score(X, TABLE.churn) == np.mean(predicted == TABLE.churn)
    auc = metrics.roc_auc_score(TABLE.churn, model.decision_function(X))
    assert report(run, "predict m t.csv -o out")["score"]["auc"] == pytest.approx(auc)
    for scoring in (None, "roc_auc"):
        found = permutation_importance(model, X, TABLE.churn, scoring=scoring, random_state=0)
        assert found.importances_mean[0] > 3 * found.importances_mean[1:].max()

    run("train t.csv -t b -o m --model nystroem")
    model = dualgap.load("m")
    assert model.score(TABLE) == pytest.approx(metrics.r2_score(TABLE.b, model.predict(TABLE)))
    assert repr(model) == "TableModel('b': NystroemSVR(random_state=0))"
    with pytest.raises(ValueError, match="Pass its estimator"):
        dualgap.shapley_values(model, TABLE, TABLE)
    assert not hasattr(model, "predict_proba")
    assert not hasattr(model, "decision_function")


@pytest.mark.parametrize(
    ("options", "first"),
    [
        ("-t churn --metric f1", "F1 of left"),
        ("-t churn --metric average_precision", "average precision of left"),
        ("-t churn --metric auc", "area under"),
        ("-t a --metric mae", "mean absolute error"),
    ],
)
def test_the_metric_leads_the_report_and_the_search(run, monkeypatch, options, first):
    TABLE.to_csv("t.csv", index=False)
    monkeypatch.setattr("dualgap.tables.training.MAX_ROWS_TO_CROSS_VALIDATE_A_SEARCH", 0)
    searches, fit = [], dualgap.GridSearchCV.fit
    monkeypatch.setattr(dualgap.GridSearchCV, "fit", lambda *a: searches.append(a[0]) or fit(*a))
    printed = run(f"train t.csv {options} --model linear --tune").out
    assert printed.partition("Scores on")[2].splitlines()[2].strip().startswith(first)
    word = options.split()[-1].replace("mae", "absolute")
    assert word in str(searches[0].scoring)


def test_groups_keep_copies_of_a_row_from_flattering_the_score(run):
    people = pd.DataFrame(rng.normal(size=(60, 8))).add_prefix("x").assign(y=[0, 1] * 30)
    people.assign(who=[f"p{k}" for k in range(60)]).loc[[*range(60)] * 4].to_csv(
        "t.csv", index=False
    )
    line = "train t.csv -t y --gamma 5"
    assert report(run, line)["held_out"]["score"]["accuracy"] > 0.95
    found = report(run, f"{line} --group who")
    assert found["held_out"]["score"]["accuracy"] < 0.7
    assert found["read"]["left_out"] == {"who": "--group"}


@pytest.mark.parametrize("targets", [["churn", "b"], ["b", "c"], ["churn", "big"]])
def test_several_targets_get_the_models_that_each_gets_alone(run, targets):
    table = TABLE.assign(big=TABLE.c > 0).rename(columns={"a": "x"})[["x", *targets]]
    table.to_csv("t.csv", index=False)
    table[["x"]].to_csv("bare.csv", index=False, header=False)
    first, second = targets
    assert (
        f"Scores of {second}" in run(f"train t.csv -t {first} -t {second} -o m --set tol=1e-8").out
    )
    assert "optimal" in run("certify m t.csv").out
    assert f"Scores of {second}" in run("predict m t.csv -o both.csv").out
    assert run("predict m bare.csv").out == Path("both.csv").read_text()
    assert dualgap.load("m").predict(table).shape == (120, 2)
    for target, other in (targets, targets[::-1]):
        run(f"train t.csv -t {target} --drop {other} -o one --set tol=1e-8")
        run("predict one t.csv -o one.csv")
        found, expected = pd.read_csv("both.csv")[f"prediction_{target}"], pd.read_csv("one.csv")
        pd.testing.assert_series_equal(found, expected.prediction, check_names=False, atol=1e-5)


def test_libsvm_text_with_several_labels_a_row(run, refused):
    X, Y = datasets.make_multilabel_classification(150, n_classes=4, random_state=0)
    datasets.dump_svmlight_file(X, Y, "rows", multilabel=True)
    assert "which of 4 labels" in run("train rows -o m").out
    model, found = dualgap.load("m"), report(run, "predict m rows -o out --decision")["score"]
    predicted = model.predict(X)
    assert found["exact_match"] == metrics.accuracy_score(Y, predicted) > 0.6
    for average in ("micro", "macro"):
        expected = metrics.f1_score(Y, predicted, average=average)
        assert found[f"f1_{average}"] == pytest.approx(expected)
    assert model.score(X, Y) == pytest.approx(np.mean(predicted == Y))
    written = pd.read_csv("out", dtype=str, keep_default_na=False).prediction.tolist()
    assert written == [",".join(map(str, np.flatnonzero(row))) for row in predicted]
    assert "optimal" in run("certify m rows").out
    assert "list of labels" in refused("train rows --task regression")


@pytest.mark.parametrize("options", ["--model linear", "--kernel poly --coef0 1"])
def test_the_report_names_the_columns_that_matter_most(run, options):
    site = rng.choice(["x", "y", "z"], 120)
    table = TABLE[["a", "b", "c"]].assign(site=site, y=TABLE.b + 6 * (site == "x"))
    table.to_csv("t.csv", index=False)
    shares = report(run, f"train t.csv -t y {options}")["importance"]
    assert list(shares)[:2] == ["site", "b"]
    assert shares["site"] + shares["b"] > 0.8
    assert "Matter most site (" in run(f"train t.csv -t y {options}").out


def test_a_large_table_is_scored_on_a_sample_and_fitted_whole(run, monkeypatch):
    monkeypatch.setattr("dualgap.tables.training.MAX_ROWS_TO_SCORE", 100)
    monkeypatch.setattr("dualgap.tables.training.MAX_ROWS_TO_CROSS_VALIDATE", 50)
    TABLE.to_csv("t.csv", index=False)
    assert "20 held-out rows, by a model of 80 others" in run("train t.csv -t churn -o m").out
    assert "optimal" in run("certify m t.csv").out


def test_anomalies(run):
    table = TABLE[["a", "b", "c"]].assign(state="fine")
    table.to_csv("t.csv", index=False)
    assert "were called anomalies" in run("train t.csv --task anomaly -o m").out
    assert run("predict m t.csv").out.count("anomaly") <= 0.05 * 120
    assert "optimal" in run("certify m t.csv").out
    assert dualgap.load("m").predict({"a": [0, 9], "b": [0, 9], "c": [0, 9]})[1] == "anomaly"
    table.loc[:3] = [[6, 0, 0, "odd"], [0, 6, 0, "odd"], [0, 0, -6, "odd"], [-6, 0, 6, "odd"]]
    table.to_csv("t.csv", index=False)
    found = report(run, "train t.csv --task anomaly -t state -o m")
    assert found["classes"] == ["odd", "fine"]
    assert found["held_out"]["score"]["auc"] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-t churn --metric rmse", "it may be accuracy"),
        ("-t a --metric auc", "it may be rmse"),
        ("--task anomaly --tune", "--tune does not apply"),
        ("--task anomaly --model linear", "does not do anomaly"),
        ("-t a --scheduler local", "needs a Parquet file"),
        ("-t a --group site", "has one group"),
    ],
)
def test_options_that_do_not_go_together(refused, options, message):
    TABLE.assign(site="x").to_csv("t.csv", index=False)
    assert message in refused(f"train t.csv {options}")
