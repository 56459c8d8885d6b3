"""`svm-train`, `svm-predict` and `svm-scale`, against LIBSVM itself."""

import ctypes
from pathlib import Path

import numpy as np
import pytest
from sklearn import datasets, model_selection, svm
from sklearn.preprocessing import MinMaxScaler

import dualgap
from dualgap.files.libsvm import data

rng = np.random.default_rng(0)
X = rng.normal(size=(120, 5)).round(3) * (rng.random((120, 5)) < 0.7)
NOISY = X @ [1, -1, 0.5, 0, 2] + rng.normal(size=120) / 2
TARGETS = {
    "signs": np.where(NOISY * NOISY[0] > 0, -1, 1),  # −1 comes first
    "rising": (NOISY * NOISY[0] < 0) + 1,
    "four": np.array([7, -2, 30, 4])[np.digitize(NOISY, [-1, 0, 1])],
    "real": NOISY.round(3),
    "single": np.full(120, 5),
}
CASES = [
    ("signs", ""),
    ("signs", "-t 0 -c 3 -w-1 2 -w1 0.5 -h 0 -m 50"),
    ("signs", "-b 1"),
    ("rising", "-t 1 -d 2 -r 1 -g 0.3 -b 1"),
    ("rising", "-t 3 -g 0.05 -r -0.1"),
    ("signs", "-t 4"),
    ("four", "-t 4"),
    ("four", "-c 0.1"),
    ("four", "-b 1 -w30 2"),
    ("rising", "-s 1 -n 0.3"),  # with more classes, svmutil crashes on its own model
    ("signs", "-s 2 -n 0.3 -b 1"),
    ("real", "-s 3 -p 0.2 -b 1"),
    ("real", "-s 3 -p 100"),
    ("real", "-s 4 -c 2"),
    ("single", ""),
]


def write(name, rows, y, precomputed=False):
    start = 0 if precomputed else 1
    with open(name, "w") as stream:
        for k, (label, row) in enumerate(zip(y, rows, strict=True), 1):
            row = [k, *row] if precomputed else row
            pairs = (f"{j}:{value}" for j, value in enumerate(row, start) if value or precomputed)
            print(label, *pairs, file=stream)


def real_libsvm():
    return pytest.importorskip("libsvm.svmutil")


def real_predictions(model, probabilities):
    svmutil = real_libsvm()
    y, rows = svmutil.svm_read_problem("test")
    model = svmutil.svm_load_model(model)
    labels, scores, values = svmutil.svm_predict(y, rows, model, f"-q -b {int(probabilities)}")
    return np.column_stack([labels, values] if probabilities else [labels]), scores


@pytest.mark.filterwarnings("ignore:The training data has only one class")
@pytest.mark.parametrize(("target", "flags"), CASES)
def test_libsvm_and_we_train_alike_and_read_each_others_models(run, target, flags):
    svmutil = real_libsvm()
    y, precomputed, regression = TARGETS[target], "-t 4" in flags, target == "real"
    # The test rows have a feature that no support vector has.
    test = X[80:] @ X[:80].T if precomputed else np.column_stack([X[80:], X[:40, 0]])
    write("train", X[:80] @ X[:80].T if precomputed else X[:80], y[:80], precomputed)
    write("test", test, y[80:], precomputed)
    labels, rows = svmutil.svm_read_problem("train")
    problem = svmutil.svm_problem(labels, rows, isKernel=precomputed)
    ctypes.CDLL(None).srand(1)  # LIBSVM draws its folds from C's generator
    theirs = svmutil.svm_train(problem, f"-q -e 1e-7 {flags}")
    svmutil.svm_save_model("theirs", theirs)
    assert "Total nSV" in run(f"svm-train -e 1e-7 {flags} train").out

    ours = svmutil.svm_load_model("train.model")
    assert (ours.get_labels() == theirs.get_labels()) or "-s" in flags
    found, expected = (real_predictions(name, False)[0] for name in ("train.model", "theirs"))
    np.testing.assert_allclose(found, expected, atol=1e-4)

    chances = "-b 1" in flags and not regression
    for model in ("theirs", "train.model"):
        printed = run(f"svm-predict -b {int('-b 1' in flags)} test {model} out").out
        expected, (accuracy, error, _) = real_predictions(model, chances)
        found = np.loadtxt("out", skiprows=int(chances), ndmin=2)
        np.testing.assert_allclose(found, expected, rtol=1e-5 if chances else 1e-9)
        assert (f"error = {error:g} (" if regression else f"Accuracy = {accuracy:g}% (") in printed
    if chances:  # LIBSVM's sigmoids vary with its random folds, so take the mean of several
        draws = []
        for _ in range(10):
            svmutil.svm_save_model("draw", svmutil.svm_train(problem, f"-q {flags}"))
            draws.append(real_predictions("draw", True)[0])
        assert abs(found - np.mean(draws, axis=0))[:, 1:].mean() < 0.06
    if target != "single":
        loaded = dualgap.load("theirs", n_features=test.shape[1], first_index=1)
        dualgap.save(loaded, "converted")
        found = dualgap.load("converted").predict(test)
        np.testing.assert_allclose(found, real_predictions("theirs", False)[0][:, 0], rtol=1e-9)
        if chances and target != "four" and "-s" not in flags:
            columns = np.argsort(theirs.get_labels()) + 1
            expected = real_predictions("theirs", True)[0][:, columns]
            # Where the sigmoid disagrees with the vote, we level the two classes.
            expected[loaded.classes_[expected.argmax(axis=1)] != found] = 0.5
            np.testing.assert_allclose(loaded.predict_proba(test), expected, atol=1e-6)


def test_too_few_outliers_for_probabilities_leave_a_model_without_them(run):
    write("rows", X, TARGETS["signs"])
    assert "no probabilities" in run("svm-train -s 2 -n 0.01 -b 1 rows model").err
    run("svm-train -s 2 -n 0.01 rows plain")
    assert Path("model").read_text() == Path("plain").read_text()


@pytest.mark.parametrize("first", [0, 1])
def test_text_that_does_not_show_where_it_counts_from(run, refused, monkeypatch, first):
    monkeypatch.setattr(data, "BATCH_CHARACTERS", 600)
    padded, y = np.pad(X, [(0, 0), (1, 1)]), TARGETS["rising"]
    model = dualgap.SVC(gamma=0.2, tol=1e-8).fit(padded, y)
    dualgap.save(model, "python")
    datasets.dump_svmlight_file(padded, y, "rows", zero_based=first == 0)
    expected = "".join(f"{label}\n" for label in ["prediction", *model.predict(padded)])
    for command in ("predict", "certify"):
        assert "--first-index 0 or --first-index 1" in refused(f"{command} python rows")
    assert run(f"predict python rows --first-index {first}").out == expected
    assert "optimal" in run(f"certify python rows --first-index {first}").out

    run("svm-train -g 0.2 -e 1e-8 rows libsvm")
    assert run("predict libsvm rows").out == expected
    with pytest.raises(ValueError, match="first_index=0 or first_index=1"):
        dualgap.load("libsvm", n_features=7)
    loaded = dualgap.load("libsvm", n_features=7, first_index=first)
    assert (loaded.predict(padded) == model.predict(padded)).all()
    run("train rows -o trained")
    labels = dualgap.load("trained", first_index=first).predict(padded)
    assert labels.tolist() == run("predict trained rows").out.split()[1:]

    with open("rows", "a") as stream:  # the last batch settles it
        print("1 7:1" if first else "1 0:1", file=stream)
    assert run("predict python rows").out.startswith(expected)


def test_cross_validation_prints_what_scripts_look_for_and_writes_nothing(run):
    write("signs", X, TARGETS["signs"])
    write("real", X, TARGETS["real"])
    printed = run("svm-train -v 5 -q signs").out
    assert 80 < float(printed.removeprefix("Cross Validation Accuracy = ").rstrip("%\n")) < 97
    error, correlation = run("svm-train -s 3 -t 0 -v 200 real").out.splitlines()
    assert 0.2 < float(error.removeprefix("Cross Validation Mean squared error = ")) < 0.35
    assert correlation.startswith("Cross Validation Squared correlation coefficient = 0.9")
    assert not list(Path().glob("*.model"))


def test_leaving_out_each_row_scores_as_scikit_learn_does(run):
    rows, y = X[:40], np.append(9, TARGETS["rising"][1:40])  # one fold lacks the first class
    write("rows", rows, y)
    reference = svm.SVC(gamma=0.2, class_weight={2: 3}, tol=1e-8)
    expected = model_selection.cross_val_score(reference, rows, y, cv=model_selection.LeaveOneOut())
    assert f"= {100 * expected.mean():g}%" in run("svm-train -v 40 -w2 3 -e 1e-8 rows").out


def test_a_fit_that_stops_short_says_so(run):
    write("rows", X, np.arange(len(X)) % 2)
    assert "raise -n" in run("svm-train -s 1 -t 0 -n 0.1 rows").err


def test_text_as_people_save_it_and_the_largest_index(run, monkeypatch):
    monkeypatch.setattr(data, "BATCH_CHARACTERS", 60)
    Path("clean").write_text("1 1:1 2147483647:2\n-1 1:-1\n-1\n")
    Path("messy").write_bytes(
        b"\xef\xbb\xbf# rows\r\n+1.0 qid:4\t2147483647:2e0  1:1. # one\r\n \r\n-1 1:-1 \r-1"
    )
    assert run("svm-train -q -g 1 clean a").out == run("svm-train -q -g 1 messy b").out == ""
    assert Path("a").read_text() == Path("b").read_text()
    assert "1:1 2147483647:2 \n" in Path("a").read_text()
    assert run("svm-predict messy a out").out == "Accuracy = 100% (3/3) (classification)\n"
    assert run("svm-scale -l 0 clean").out == "1 1:1 2147483647:1 \n-1 \n-1 1:0.5 \n"


@pytest.mark.parametrize("labels", ["1 2", "2 1"])
def test_a_row_on_the_boundary_gets_the_second_label(run, labels):
    header = f"svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2\nrho 2\nlabel {labels}"
    Path("model").write_text(f"{header}\nnr_sv 1 1\nSV\n1 1:3\n-1 1:1\n")
    Path("test").write_text("1 1:1\n")
    run("svm-predict test model out")
    assert float(Path("out").read_text()) == real_predictions("model", False)[0][0, 0]
    assert dualgap.load("model").predict([[1]]) == [int(labels[-1])]


def test_scaling_saving_and_restoring(run):
    write("train", X[:80], NOISY[:80])
    write("test", np.column_stack([X[80:], X[80:, 0]]), NOISY[80:])
    Path("a").write_text(run("svm-scale -l -2 -u 3 -y 0 1 -s ranges train").out)
    restored = run("svm-scale -r ranges test")
    Path("b").write_text(restored.out)
    assert "become 0: 6." in restored.err
    features = MinMaxScaler((-2, 3)).fit(X[:80]).transform(X)
    labels = (NOISY - NOISY[:80].min()) / np.ptp(NOISY[:80])
    for name, rows in (("a", slice(80)), ("b", slice(80, None))):
        found, y = datasets.load_svmlight_file(name)
        np.testing.assert_allclose(found.toarray(), features[rows], atol=1e-5)
        np.testing.assert_allclose(y, labels[rows], atol=1e-15)


def test_scaling_warns_only_if_it_fills_sparse_rows(run):
    Path("dense").write_text("1 1:-1 2:4\n1 1:2 2:1\n1 2:2\n")
    Path("sparse").write_text("1 1:1\n1 2:1\n1 3:1\n")
    assert run("svm-scale dense").err == run("svm-scale -l 0 sparse").err == ""
    assert "3 entries became 9" in run("svm-scale sparse").err


def test_the_range_file_is_libsvms(run):
    Path("rows").write_text("1 1:2 2:7\n3 1:4 2:7 4:-0.5\n")
    assert run("svm-scale -y 0 1 -s ranges rows").out == "0 1:-1 4:1 \n1 1:1 4:-1 \n"
    assert Path("ranges").read_text() == "y\n0 1\n1 3\nx\n-1 1\n1 2 4\n4 -0.5 0\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:0,5", "line 2: expected index:value, such as 3:0.5, not '1:0,5'"),
        ("1 1:nan", "line 2: expected index:value"),
        ("1,2 1:1", "line 2: expected a label"),
        ("1:1 2:1", "line 2: expected a label"),
        ("1 2:1 1:1 2:3", "line 2: a feature index appears twice"),
        ("1 2147483648:1", "line 2: a feature index is beyond the limit"),
        ("1 1:1e999", "line 2: a value is beyond the limit"),
        ("1.5 1:1", "'1.5' is not a class"),
    ],
)
def test_bad_lines_are_named(refused, line, message):
    Path("rows").write_text(f"1 1:1\n{line}\n")
    assert message in refused("svm-train rows")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("svm-train", "Usage: dualgap svm-train"),
        ("svm-train -z 1 rows", "-z is not a flag"),
        ("svm-train -w 1 rows", "-w is not a flag"),
        ("svm-train -c -1 rows", "-c takes a number above 0, not '-1'"),
        ("svm-train -s five rows", "-s takes 0, 1, 2, 3 or 4"),
        ("svm-train rows -g", "-g needs a value"),
        ("svm-train -t 4 rows", "starts with 0:N"),
        ("svm-train rows rows", "would overwrite"),
        ("svm-train absent", "absent: No such file"),
        ("svm-predict rows rows.model rows.model", "would overwrite"),
        ("svm-predict -b 1 rows rows.model out", "has no probabilities"),
        ("svm-predict rows rows out", "not a model"),
        ("svm-scale -l 1 -u 0 rows", "lower limit"),
        ("svm-scale -s a -r b rows", "not both"),
        ("svm-scale -s rows rows", "would overwrite"),
        ("svm-scale -r rows rows", "not a range file"),
    ],
)
def test_bad_commands(run, refused, line, message):
    Path("rows").write_text("1 1:1\n2 1:2\n")
    run("svm-train rows")
    assert message in refused(line)
