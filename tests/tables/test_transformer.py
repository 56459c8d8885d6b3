"""`TableEncoder`."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import dualgap
from dualgap import TableEncoder
from dualgap.tables.encoder import Encoder

rng = np.random.default_rng(0)
WORDS = "my card was late lost fine stolen great again today please help".split()  # noqa: SIM905
FRAME = pd.DataFrame(
    {
        "id": np.arange(300) + 70,
        "amount": np.where(rng.random(300) < 0.1, np.nan, rng.normal(size=300)),
        "floor": pd.Categorical(rng.choice(["1", "2", "3"], 300)),
        "member": rng.random(300) < 0.5,
        "when": pd.Timestamp("2022") + pd.to_timedelta(rng.integers(0, 20_000, 300), "h"),
        "note": [" ".join(rng.choice(WORDS, 5)) + f" ref{k}" for k in range(300)],
    }
)


@parametrize_with_checks([TableEncoder()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
def test_every_kind_of_table_gives_the_same_features():
    before, encoder = FRAME.copy(), TableEncoder()
    expected = encoder.fit_transform(FRAME)
    assert [*encoder.kinds_.values()] == ["numbers", "categories", "categories", "dates", "text"]
    assert encoder.left_out_ == {"id": "identifier"}
    assert len(set(encoder.get_feature_names_out())) == expected.shape[1]
    assert abs(TableEncoder().fit_transform(pl.from_pandas(FRAME)) - expected).max() == 0
    for rows in (FRAME.iloc[:, ::-1], FRAME.astype(str), FRAME.to_dict("list"), FRAME.to_numpy()):
        assert abs(encoder.transform(rows) - expected).max() < 1e-9
    assert abs(encoder.transform(FRAME.iloc[7].to_dict()) - expected[7]).max() == 0
    absent, blank = (encoder.transform(FRAME.iloc[7].to_dict() | {"note": v}) for v in (None, ""))
    assert abs(absent - blank).max() == 0
    assert encoder.transform(FRAME[:0]).shape == (0, expected.shape[1])
    pd.testing.assert_frame_equal(FRAME, before)


def test_text_is_scikit_learns_tf_idf_of_the_training_rows_alone():
    encoder = TableEncoder().fit(FRAME[["note"]])
    counts = encoder.columns_.read(encoder._table(FRAME, fitting=False))
    found = Encoder.suited_to(encoder.columns_).fit(counts[:20]).transform(counts)
    kinds = {"ngram_range": (1, 2)}, {"analyzer": "char_wb", "ngram_range": (3, 3)}
    vectorizers = [TfidfVectorizer(sublinear_tf=True, min_df=2, **kind) for kind in kinds]
    expected = sp.hstack([v.fit(FRAME.note[:20]).transform(FRAME.note) for v in vectorizers])
    assert abs(found[:, np.unique(found.indices)] - expected).max() < 1e-12


def test_text_without_spaces_and_short_text_on_request():
    letters = [*"我的卡丢了晚到很好请帮忙"]
    table = {
        "a": ["".join(rng.choice(letters, 9)) for _ in range(50)],
        "b": ["red car", "red van"] * 25,
    }
    assert TableEncoder().fit(table).kinds_ == {"a": "text", "b": "categories"}
    assert TableEncoder(text="b", drop=[0]).fit(table).kinds_ == {"b": "text"}


@pytest.mark.parametrize(
    "y",
    [
        FRAME.when.dt.day_of_week > 4,
        FRAME.when.dt.hour.between(8, 17),
        FRAME.when.dt.month.isin([11, 12, 1, 2]),
        FRAME.when > "2023-03",
    ],
)
def test_a_linear_model_can_follow_each_cycle_and_the_trend(y):
    model = make_pipeline(TableEncoder(), dualgap.LinearSVC())
    assert cross_val_score(model, FRAME[["when"]], y, cv=2).min() > 0.93


def test_only_the_cycles_that_the_dates_show_are_used():
    days = {"d": pd.date_range("2024-01-01", periods=30)}
    names = TableEncoder().set_output(transform="pandas").fit_transform(pd.DataFrame(days)).columns
    assert names.tolist() == ["d", "d (sine of the week)", "d (cosine of the week)"]


def test_errors_name_the_parameters():
    table = {"d": ["01/02/2024", "01/03/2024"], "x": [-999, 2.5]}
    with pytest.raises(ValueError, match="Give date_order='dmy' or date_order='mdy'"):
        TableEncoder().fit(table)
    encoder = TableEncoder(date_order="dmy", missing=[-999]).fit(table)
    assert "x is missing" in encoder.get_feature_names_out()
    with pytest.raises(ValueError, match="has no column 'x'"):
        encoder.transform({"d": "01/02/2024"})
    with pytest.raises(ValueError, match="has no column 'z'"):
        TableEncoder(drop=["z"]).fit(table)


def test_rows_as_dicts_an_arrow_table_and_durations():
    frame = pd.DataFrame({"wait": pd.to_timedelta([60, None, 90, 30], "s"), "plan": list("abab")})
    encoder = TableEncoder().fit(frame)
    expected = TableEncoder().fit_transform(frame.assign(wait=[60, None, 90, 30]))
    records = frame.to_dict("records")
    del records[1]["wait"]
    for rows in (frame, pa.table(frame), records):
        np.testing.assert_array_equal(encoder.transform(rows), expected)
