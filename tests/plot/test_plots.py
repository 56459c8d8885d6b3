"""Each picture holds the numbers that it claims to show."""

import sys

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits, load_iris, make_blobs
from sklearn.model_selection import RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap as dg
from dualgap import lagrange, plot

X, y = make_blobs(60, centers=2, cluster_std=2.5, random_state=4)
IRIS = load_iris()


@pytest.fixture
def ax():
    return Figure().subplots()


def labelled(ax):
    return {label: handle for handle, label in zip(*ax.get_legend_handles_labels(), strict=True)}


@pytest.mark.parametrize("estimator", [dg.SVC, svm.SVC])
def test_boundary_shows_support_vectors_and_joins_slacks_to_their_margins(estimator, ax):
    model = estimator(kernel="linear", tol=1e-6).fit(X, y)
    parts = labelled(plot.decision_boundary(model, X, y, ax=ax))
    np.testing.assert_array_equal(parts["support vector"].get_offsets(), X[np.sort(model.support_)])
    starts, ends, _ = parts["slack"].get_xydata().reshape(-1, 3, 2).transpose(1, 0, 2)
    short = (2 * y - 1) * model.decision_function(X) < 0.99
    assert sorted(map(tuple, starts)) == sorted(map(tuple, X[short]))
    np.testing.assert_allclose(model.decision_function(ends), np.sort(2 * y[short] - 1), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_boundary_takes_pipelines_frames_and_many_classes(ax):
    frame = pd.DataFrame(IRIS.data[:, 2:], columns=["length", "width"])
    names = IRIS.target_names[IRIS.target]
    model = make_pipeline(StandardScaler(), dg.SVC()).fit(frame, names)
    parts = labelled(plot.decision_boundary(model, frame, names, ax=ax))
    np.testing.assert_array_equal(parts["virginica"].get_offsets(), IRIS.data[100:, 2:])
    assert ax.get_xlabel() == "length"


def test_a_one_class_model_needs_no_labels(ax):
    model = dg.OneClassSVM(nu=0.3).fit(X)
    outliers = (model.predict(X) < 0).sum()
    assert (
        len(labelled(plot.decision_boundary(model, X, ax=ax))["outlier"].get_offsets()) == outliers
    )
    assert f"outliers: {outliers}" in labelled(plot.margins(model, X, ax=ax))


@pytest.mark.parametrize("estimator", [dg.SVC(), dg.HingeClassifier(reg=0.5)])
@pytest.mark.parametrize("target", [IRIS.target, IRIS.target == 1])
def test_margins_count_the_errors(estimator, target, ax):
    model = estimator.fit(IRIS.data, target)
    errors = (model.predict(IRIS.data) != target).sum()
    assert f"misclassified: {errors}" in labelled(plot.margins(model, IRIS.data, target, ax=ax))


def test_a_hard_margin_leaves_no_row_below_one(ax):
    rows, labels = make_blobs(30, centers=3, cluster_std=0.3, random_state=0)
    model = dg.SVC(kernel="linear", C=np.inf).fit(rows, labels)
    bars = [bar for bar in plot.margins(model, rows, labels, ax=ax).patches if bar.get_height()]
    assert bars[0].get_x() == pytest.approx(1, abs=1.01 * bars[0].get_width())
    assert model.decision_function_shape == "ovr"


@pytest.mark.parametrize("features", [1, 3])
def test_predictions(features, ax):
    rows, target = IRIS.data[:, :features], IRIS.data[:, 3]
    model = dg.SVR().fit(rows, target)
    parts = labelled(plot.predictions(model, rows, target, ax=ax))
    np.testing.assert_allclose(
        np.sort(parts["prediction"].get_ydata()), np.sort(model.predict(rows))
    )
    assert "ε-tube" in parts


@pytest.mark.parametrize("estimator", [dg.SVC(C=10), dg.HingeClassifier()])
def test_convergence_brackets_the_optimum(estimator, ax):
    primal, dual = (line.get_ydata() for line in plot.convergence(estimator, X, y, ax=ax).lines)
    assert not hasattr(estimator, "certificate_")
    assert dual.max() <= primal.min() * (1 + 1e-9)
    assert primal[-1] == pytest.approx(estimator.fit(X, y).certificate_.primal)


def test_weight_images(ax):
    pixels, digits = load_digits(n_class=3, return_X_y=True)
    model = dg.HingeClassifier(reg=1.0).fit(pixels[:90], digits[:90])
    images = [image.get_array() for image in plot.weight_images(model, ax=ax).images]
    np.testing.assert_array_equal(images, model.coef_.reshape(3, 8, 8))
    coloured = dg.HingeClassifier(reg=1.0).fit(pixels[:90, :48], digits[:90])
    assert plot.weight_images(coloured, (4, 4, 3), ax=ax).images[-1].get_array().shape == (4, 4, 3)


def test_largest_weights(ax):
    model = dg.SVC(kernel="linear").fit(sparse.csr_array(IRIS.data), IRIS.target)
    plot.largest_weights(model, 1, feature_names=IRIS.feature_names, ax=ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["petal length (cm)"]
    assert list(labelled(ax)) == ["0 against 1", "0 against 2", "1 against 2"]


@pytest.mark.parametrize("rows", [100, 150], ids=["two classes", "three"])
def test_one_classes_weights_are_named_by_the_pipeline(rows, ax):
    frame = pd.DataFrame(IRIS.data[:rows], columns=list("abcd"))
    model = make_pipeline(StandardScaler(), dg.LinearSVC()).fit(frame, IRIS.target[:rows])
    points = labelled(plot.largest_weights(model, label=0, ax=ax))["0"].get_offsets()
    drawn = {tick.get_text(): x for tick, (x, _) in zip(ax.get_yticklabels(), points, strict=True)}
    weights = model[-1].coef_[0] * (1 if rows == 150 else -1)
    assert drawn == dict(zip("abcd", weights, strict=True))
    with pytest.raises(ValueError, match="not one of the model's classes"):
        plot.largest_weights(model, label="rose")


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_heat_map_shows_the_best_over_other_parameters(ax):
    grid = {"C": [10, 0.1, 1], "gamma": [0.01, 1, "scale", 10], "kernel": ["rbf", "linear"]}
    search = dg.GridSearchCV(dg.SVC(), grid, cv=2).fit(X, y)
    table = plot.search_heatmap(search, ax=ax).images[0].get_array()
    expected = search.cv_results_["mean_test_score"].reshape(3, 4, 2).max(axis=2)
    np.testing.assert_array_equal(table, expected[np.ix_([1, 2, 0], [0, 1, 3, 2])])
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("gamma", "C")
    with pytest.raises(ValueError, match="C, gamma, kernel"):
        plot.search_heatmap(search, "nu")
    with pytest.raises(ValueError, match="metric must be one of score"):
        plot.search_heatmap(search, metric="f1")


def test_heat_map_bins_a_random_search(ax):
    search = RandomizedSearchCV(svm.SVC(), {"C": np.logspace(-3, 1, 30)}, n_iter=30, cv=2).fit(X, y)
    table = plot.search_heatmap(search, ax=ax).images[0].get_array()
    assert (table.shape, table.max()) == ((1, 12), search.best_score_)


def test_null_distribution_gives_each_possible_accuracy_a_bar(ax):
    permuted = np.array([4, 5, 5, 6, 6, 6, 7]) / 10
    plot.null_distribution((0.9, permuted, 0.125), ax=ax)
    assert [bar.get_height() for bar in ax.patches] == [1, 2, 3, 1]
    assert labelled(ax)["true targets: 0.9, p = 0.12"].get_xdata() == [0.9, 0.9]
    with pytest.raises(ValueError, match="all that permutation_test_score returns"):
        plot.null_distribution(permuted)


def test_elimination_curve_marks_the_number_of_features_that_was_chosen(ax):
    selector = dg.RFECV(dg.SVC(kernel="linear"), cv=2).fit(X, y)
    lines = labelled(plot.elimination_curve(selector, ax=ax))
    scores = selector.cv_results_["mean_test_score"]
    assert lines["validation"].get_xydata().tolist() == [[k + 1, s] for k, s in enumerate(scores)]
    assert (
        lines[f"best: {selector.n_features_} of {len(scores)}"].get_xdata()[0]
        == scores.argmax() + 1
    )
    with pytest.raises(ValueError, match="needs an RFECV that has been fitted"):
        plot.elimination_curve(selector.as_rfe())


def test_paths(ax):
    values = [1, 0.01, 0.1]
    path = dg.regularization_path(dg.HingeClassifier(), X, y, values=values, cv=2)
    curves = labelled(plot.validation_curve(path, ax=ax))
    np.testing.assert_array_equal(curves["training"].get_ydata(), path.train_scores[[1, 2, 0]])
    weights = labelled(plot.coefficient_path(path, ax=Figure().subplots()))
    np.testing.assert_array_equal(weights["feature 1"].get_ydata(), path.coefs[[1, 2, 0], 0, 1])


def test_constrained_problem_marks_the_feasible_segment_and_the_optimum(ax):
    result = lagrange.minimize("x1^2 + x2^2", ["x1 - x2 = 3", "(x1-3)^2 + x2^2 <= 2"])
    parts = labelled(plot.constrained_problem(result, ax=ax))
    assert parts["global minimum: 5"].get_offsets().tolist() == [[2, -1]]
    segment = parts["feasible"].get_xydata()
    np.testing.assert_allclose(
        [segment.min(axis=0), segment.max(axis=0)], [(2, -1), (4, 1)], atol=0.03
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("objective", "constraints", "label"),
    [
        ("x^3", ["x >= -1"], "other KKT point"),
        ("x", ["x >= 1", "x <= 0"], "x ≤ 0"),
        ("x log(x) + y log(y)", ["x + y = 1"], "global minimum: -0.6931"),
        ("1", ["x^2 + y^2 <= 1"], "feasible"),
        ("x + y", ["x^2 + y^2 <= -1"], "x^2 + y^2 + 1 ≤ 0"),
    ],
)
def test_constrained_problem_draws_awkward_cases(objective, constraints, label, ax):
    assert label in labelled(
        plot.constrained_problem(lagrange.minimize(objective, constraints), ax=ax)
    )


def test_without_axes_a_new_figure_is_made():
    matplotlib.use("agg")
    import matplotlib.pyplot as plt

    figure = plot.decision_boundary(dg.SVC().fit(X, y), X, y).figure
    assert figure is plt.gcf()
    plt.close(figure)


def test_labels_stay_text(tmp_path):
    labels = np.array([r"$\nonsense$", "_hidden\x00"])[y]
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        plot.save_fit_summary(
            tmp_path / "a.svg", dg.SVC().fit(X, labels), X, labels.astype(object), ["$a^$", "b\x1b"]
        )
    drawing = (tmp_path / "a.svg").read_text()
    assert all(text in drawing for text in (r"$\nonsense$", "_hidden", "$a^$", r"b\x1b"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("model", "titles"),
    [
        (dg.SVR(), ["ε-tube"]),
        (
            dg.GridSearchCV(dg.LinearSVC(), {"C": [1, 2]}, cv=2),
            ["misclassified", "weight", "mean test"],
        ),
    ],
)
def test_summary_picks_its_panels(model, titles, tmp_path):
    plot.save_fit_summary(
        tmp_path / "a.SVG", model.fit(IRIS.data, IRIS.target), IRIS.data, IRIS.target
    )
    assert all(title in (tmp_path / "a.SVG").read_text() for title in titles)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda model: plot.decision_boundary(model, IRIS.data, IRIS.target), "two features"),
        (lambda model: plot.decision_boundary(model, X), "needs y"),
        (lambda model: plot.decision_boundary(model, X, y + 5), "not one of the model's classes"),
        (lambda model: plot.decision_boundary(dg.SVR().fit(X, y), X, y), "regressor"),
        (plot.weight_images, "must be linear"),
        (lambda model: plot.weight_images(dg.LinearSVC().fit(X, y)), "do not fold"),
        (plot.search_heatmap, "needs a search"),
        (lambda model: plot.convergence(svm.SVC(), X, y), "no certificate_"),
        (lambda model: plot.validation_curve(dg.regularization_path(model, X, y, [1])), "pass cv"),
        (
            lambda model: plot.coefficient_path(dg.regularization_path(model, X, y, [1])),
            "not linear",
        ),
        (lambda model: plot.check_picture_path("missing/a.png"), "no folder"),
    ],
)
def test_misuse_names_its_cause(draw, message):
    with pytest.raises(ValueError, match=message):
        draw(dg.SVC().fit(X, y))


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ImportError, match="'plot' extra"):
        plot.check_picture_path("a.png")
