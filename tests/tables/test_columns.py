"""How cells become features and targets."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.compose import make_column_transformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, OneHotEncoder, StandardScaler

from dualgap.core.errors import InputError
from dualgap.tables.arrow import table_of
from dualgap.tables.cells import category_key, readings
from dualgap.tables.encoder import MAX_CATEGORIES, Encoder
from dualgap.tables.folds import folds
from dualgap.tables.inference import Hints, choose_columns, describe
from dualgap.tables.schema import ABSENT, UNSEEN
from dualgap.tables.scores import ClassScore, ErrorScore
from dualgap.tables.target import describe_target

rng = np.random.default_rng(0)


def column(cells, name="x"):
    return table_of({name: cells})


@given(st.floats(-1e15, 1e15))
def test_numbers_in_either_style(value):
    english = f"{value:,.2f}"
    assert readings(english)["."] == float(f"{value:.2f}")
    assert readings(english.translate(str.maketrans(".,", ",.")))[","] == float(f"{value:.2f}")


@pytest.mark.parametrize("cell", ["12_34", "1.2.3", "31.01.2024", "1,23,4", "3+", "e5", "-", "0x1"])
def test_codes_are_not_numbers(cell):
    assert column([cell, cell + "a"]).parse(0)[1][1]
    assert np.isnan(column([cell]).parse(0)[0][0])


def test_spellings_of_one_category():
    for same in (["1", "+1", "1.0"], ["Yes", "YES."], ["No", "no"], ["Été", "e\u0301te\u0301"]):
        assert len(set(map(category_key, same))) == 1
    assert len(set(map(category_key, ["a", "A", "9" * 18, "9" * 17 + "8"]))) == 4


@pytest.mark.parametrize("codes", [["1.1", "1.10"], ["1.1", "1.10", "1.2", "1.3"], ["07", "7"]])
def test_codes_that_are_equal_as_numbers_stay_apart(codes):
    target = describe_target(column(codes * 5), 0, None, (), False)
    assert target.categories == tuple(codes)
    assert target.read(column(codes), 0).tolist() == list(range(len(codes)))


def test_a_code_in_another_spelling_is_known_unless_it_fits_several():
    described = describe(column(["1.1", "1.10", "2.5", "07", "no checking"]), 0, (), True)
    found = described.read(column(["2.50", "7", "'no checking'", "1.100"]), 0)
    assert found.tolist() == [2, 3, 4, UNSEEN]


def test_categories_keep_their_commonest_spelling_and_know_new_ones():
    table = column(["male", "Male", "Male", "F", "NA", "none"])
    described = describe(table, 0, (), False)
    assert described.categories == ("F", "Male", "none")
    assert described.read(column(["MALE", "f", "?", "x"]), 0).tolist() == [1, 0, ABSENT, UNSEEN]
    assert "NA" in describe(table, 0, (), True).categories


def test_columns_that_cannot_help_are_left_out():
    n = 60
    table = table_of(
        {
            "k": range(1, n + 1),
            "CustomerId": rng.permutation(n) + 1000,
            "name": [f"person {k}" for k in range(n)],
            "ticket": [f"A/{k}" if k % 4 == 0 else k for k in range(n)],
            "born": [f"{k % 3 + 1} Jan 2020" for k in range(n)],
            "site": ["x"] * n,
            "blank": [None] * n,
            "paid": rng.permutation(n) * 7,
            "store_id": np.arange(n) % 3,
            "children": ["0", "1", "2", "0", "1", "3+"] * 10,
            "flag": ["x", ""] * 30,
            "__index_level_0__": rng.permutation(n),
            "uid": rng.permutation(n),
            "sent": [f"Mar {k % 3 + 1}, 2020" for k in range(n)],
        }
    )
    features, left_out = choose_columns(table, Hints())
    assert left_out == {
        "k": "row number",
        **dict.fromkeys(["CustomerId", "name", "ticket", "__index_level_0__", "uid"], "identifier"),
        "site": "constant",
        "blank": "empty",
    }
    kinds = ["dates", "numbers", "numbers", "categories", "categories", "dates"]
    assert [column.kind for column in features.columns] == kinds
    assert "k" not in choose_columns(table, Hints(use={0}))[1]


def test_numbers_may_carry_one_unit():
    table = column([f"{k}.5 mm" for k in range(20)] + ["?"])
    features, _ = choose_columns(table, Hints())
    assert features.read(column(["3 mm", "4"])).tolist() == [[3], [4]]
    with pytest.raises(InputError, match="'3 cm' is not a number"):
        features.read(column(["3 cm"]))


@pytest.mark.parametrize("spelling", ["({})", "{}-", "(${})"])
def test_a_bookkeepers_minus(spelling):
    values = np.arange(-20, 20) / 4
    table = column([spelling.format(-value) if value < 0 else value for value in values])
    assert choose_columns(table, Hints())[0].read(table)[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize(
    "others", [range(100, 900, 20), [f"{k}.5{'k' * (k % 2)}" for k in range(40)]]
)
def test_a_suffix_on_some_numbers_only_is_not_a_unit(others):
    with pytest.raises(InputError, match="'5k' is not a number"):
        choose_columns(column(["5k", *others]), Hints())


@pytest.mark.parametrize("decimal", [".", ",", None])
@given(cells=st.lists(st.text("012.,-+eE_ ?NA(", max_size=5), min_size=1, max_size=3))
@example(cells=["1,5", "NA", "-9"])
@example(cells=["1.500", "2"])
def test_a_column_of_plain_numbers_reads_as_its_cells_do_one_by_one(cells, decimal):
    def read(*more):
        try:
            values, words = replace(column([*cells, *more]), decimal=decimal).parse(0, ("-9",))
        except InputError as error:
            return str(error)
        return values[: len(cells)].tolist(), words[: len(cells)].tolist()

    np.testing.assert_equal(read(), read("a word"))


def test_names_match_across_case_spaces_and_underscores():
    table = table_of({"Bill Length": [1], "a": [2], "A": [3]})
    assert [table.find(name) for name in ("bill_length", "BillLength", "a", "A")] == [0, 0, 1, 2]


def test_a_word_among_measurements_is_an_error_unless_it_is_declared_missing():
    table = column([*np.arange(30) / 7, "about 3"])
    with pytest.raises(InputError, match="row 30, column 'x': 'about 3' is not a number"):
        choose_columns(table, Hints())
    features, _ = choose_columns(table, Hints(missing=("about 3",)))
    assert np.isnan(features.read(table)[30, 0])


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["+1", "-1", "1", "+1", "-"], ("-1", "+1")),
        ([10, 2, 9] * 5, ("2", "9", "10")),
        (list(range(1, 27)) * 6, tuple(map(str, range(1, 27)))),
        (rng.poisson(10, 500), None),
        ([0.5, 1.5, 2.5] * 9, None),
        ([120, 340, 95, 410], None),
    ],
)
def test_the_task_follows_the_target(cells, classes):
    assert describe_target(column(cells), 0, None, (), False).categories == classes


def test_the_task_can_be_overruled_within_limits():
    assert describe_target(column([1, 2] * 5), 0, "regression", (), False).categories is None
    with pytest.raises(InputError, match="too many for classes"):
        describe_target(column(rng.random(50)), 0, "classification", (), False)
    with pytest.raises(InputError, match="has one value"):
        describe_target(column(["a", "a"]), 0, None, (), False)


def test_encoder_agrees_with_scikit_learn():
    X = np.column_stack([rng.normal(5, 3, (80, 2)), np.full(80, 0.1), rng.integers(-1, 3, 80)])
    X[::7, 1], X[70:, 3] = np.nan, 9
    reference = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), [0, 1, 2]),
        (MissingIndicator(), [0, 1, 2]),
        (OneHotEncoder(handle_unknown="ignore"), [3]),
    )
    before = X.copy()
    encoded = Encoder((3,)).fit(X[:60]).transform(X)
    np.testing.assert_allclose(encoded, reference.fit(X[:60]).transform(X), atol=1e-12)
    np.testing.assert_array_equal(X, before)


def test_encoder_keeps_sparse_rows_sparse_and_bounds_categories():
    X = sp.random(30, 50, 0.05, "csr", random_state=0)
    assert abs(Encoder().fit_transform(X) - MaxAbsScaler().fit_transform(X)).max() < 1e-15
    assert Encoder((0,)).fit_transform(np.arange(500.0)[:, None]).shape[1] == MAX_CATEGORIES


def test_scores_add_up_over_batches():
    y, predicted = rng.integers(0, 3, (2, 100))
    classes, errors = ClassScore(("a", "b", "c")), ErrorScore()
    for part in (slice(0), slice(30), slice(30, None)):
        classes.add(y[part], predicted[part])
        errors.add(y[part] + 1e9, predicted[part] + 1e9)
    assert classes.summary() == {
        "accuracy": metrics.accuracy_score(y, predicted),
        "balanced_accuracy": pytest.approx(metrics.balanced_accuracy_score(y, predicted)),
        "f1_macro": pytest.approx(metrics.f1_score(y, predicted, average="macro")),
        "confusion": metrics.confusion_matrix(y, predicted).tolist(),
        "rows_of_new_classes": 0,
    }
    assert errors.summary() == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(y, predicted),
            "mae": metrics.mean_absolute_error(y, predicted),
            "r2": metrics.r2_score(y, predicted),
        }
    )


@given(st.lists(st.integers(0, 3), min_size=2).map(np.array))
def test_folds_hold_out_each_row_once_and_share_each_class(y):
    splits = list(folds(y, 5))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(y)))
    assert all(sorted([*train, *test]) == list(range(len(y))) for train, test in splits)
    shares = np.array([np.bincount(y[test], minlength=4) for _, test in splits])
    assert np.ptp(shares, axis=0).max() <= 1


def test_scores_of_two_classes_are_those_of_the_rarer():
    y, ranking = (rng.random(100) < 0.7).astype(int), rng.normal(size=100)
    ranking += y
    predicted, score = (ranking > 0).astype(int), ClassScore(("rare", "common"))
    for part in (slice(30), slice(30, None)):
        score.add(y[part], predicted[part], ranking[part])
    assert [score.summary()[name] for name in ("auc", "f1", "average_precision")] == pytest.approx(
        [
            metrics.roc_auc_score(y, ranking),
            metrics.f1_score(y, predicted, pos_label=0),
            metrics.average_precision_score(y, -ranking, pos_label=0),
        ]
    )


@given(st.lists(st.integers(0, 9), min_size=2).filter(lambda g: len(set(g)) > 1).map(np.array))
def test_folds_keep_groups_together(groups):
    splits = list(folds(np.arange(len(groups)) % 2, 5, groups=groups))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    assert all(len(test) and set(groups[test]).isdisjoint(groups[train]) for train, test in splits)


def test_a_sample_finds_the_identifiers_that_all_rows_do(monkeypatch):
    rows = np.random.default_rng(0).permutation(6000)
    cells = {f"times {k}": [f"u{row // k:x}z" for row in rows] for k in (1, 2, 3)}
    cells["rare"] = [f"u{row // 2}" if row < 40 else "" for row in rows]
    cells["day"] = ["01/02/2024"] * 5999 + ["13/02/2024"]
    expected = choose_columns(table_of(cells), Hints())
    monkeypatch.setattr("dualgap.tables.inference._MAX_UNSAMPLED", 1000)
    table = table_of(cells)
    assert choose_columns(table, Hints()) == expected
    assert expected[1] == {"times 1": "identifier"}
    assert "distinct" not in vars(table.columns[0])
