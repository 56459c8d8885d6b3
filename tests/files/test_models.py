"""`save` and `load`."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import scipy.sparse as sp
from files import zoo
from sklearn import svm
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dualgap
from dualgap.core.errors import InputError
from dualgap.files.models import container, contents

KEPT = Path(__file__).parent / "version_1"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def round_trip(model, path):
    dualgap.save(model, path)
    return dualgap.load(path)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_a_loaded_model_is_the_same_bit_for_bit(name, path):
    model = zoo.MODELS[name]()
    loaded = round_trip(model, path)
    expected, found = zoo.outputs(name, model), zoo.outputs(name, loaded)
    assert found.keys() == expected.keys()
    for method in expected:
        np.testing.assert_array_equal(found[method], expected[method], strict=True)
    if hasattr(model, "model_"):
        assert loaded.get_params() == model.get_params()
        report = "compression_" if name == "compressed" else "certificate_"
        assert repr(getattr(loaded, report)) == repr(getattr(model, report))
        assert contents.fitted_attributes(loaded).keys() == contents.fitted_attributes(model).keys()


@pytest.mark.parametrize("name", zoo.MODELS)
def test_files_of_every_version_still_load(name):
    """These files and their outputs were written once. Never write them again."""
    expected = json.loads(zoo.KEPT[name].with_name("outputs.json").read_text())[name]
    found = zoo.outputs(name, dualgap.load(zoo.KEPT[name]))
    for method, values in expected.items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], values, atol=1e-9)
        else:
            mixed = pytest.approx(np.ravel(np.array(values, object)).tolist(), abs=1e-9)
            assert found[method].ravel().tolist() == mixed


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("model", [dualgap.SVC(), dualgap.NystroemSVC(n_components=20)], ids=str)
def test_float32_rows_are_stored_as_float32(model, form, path):
    rows = np.random.default_rng(0).random((40, 500), np.float32)
    sizes = []
    for dtype in (np.float64, np.float32):
        loaded = round_trip(model.fit(form(rows.astype(dtype)), np.arange(40) % 2), path)
        sizes.append(path.stat().st_size)
    assert sizes[1] < 0.7 * sizes[0]
    np.testing.assert_array_equal(loaded.decision_function(rows), model.decision_function(rows))


def test_a_parameter_that_scikit_learn_adds_later_does_not_stop_a_load(monkeypatch):
    parameters = StandardScaler.get_params
    later = {"method": "exact"}
    monkeypatch.setattr(StandardScaler, "get_params", lambda self: parameters(self) | later)
    assert dualgap.load(KEPT / "pipeline.dualgap")[0].get_params()["method"] == "exact"


def test_an_option_that_an_older_scikit_learn_lacks_matters_only_if_it_is_set(path, monkeypatch):
    model = make_pipeline(StandardScaler(), dualgap.SVC()).fit(zoo.X, zoo.TWO)

    def load_with(later):
        parameters = model[0].get_params() | {"later": later}
        with monkeypatch.context() as patch:
            patch.setattr(StandardScaler, "get_params", lambda self, deep=True: parameters)
            dualgap.save(model, path)
        return dualgap.load(path)

    assert (load_with(False).predict(zoo.X) == model.predict(zoo.X)).all()
    with pytest.raises(ValueError, match="not those of this scikit-learn"):
        load_with(True)


def test_a_scaler_keeps_its_output_setting_and_what_scikit_learn_adds_later(path):
    model = make_pipeline(StandardScaler(), dualgap.SVC()).set_output(transform="pandas")
    model.fit(zoo.X, zoo.TWO)[0].later_ = np.arange(3)
    scaler = round_trip(model, path)[0]
    assert scaler.transform(zoo.X).equals(model[0].transform(zoo.X))
    assert scaler.later_.tolist() == [0, 1, 2]


def test_the_kept_files_cover_every_estimator():
    kept = {type(dualgap.load(file)).__name__ for file in zoo.KEPT.values()}
    names = {name for name in dualgap.__all__ if name.endswith(("SVC", "SVR", "SVM", "Classifier"))}
    assert names <= kept


def test_names_odd_parameters_and_a_search(path):
    frame = pd.DataFrame(zoo.X, columns=["a", "é", "c"])
    estimator = dualgap.SVC(C=np.inf, degree=np.int64(2), random_state=np.random.RandomState(3))
    search = GridSearchCV(make_pipeline(StandardScaler(), estimator), {"svc__gamma": [1, 2]}, cv=2)
    loaded = round_trip(search.fit(frame, zoo.TWO), path)
    assert (loaded.decision_function(frame) == search.decision_function(frame)).all()
    assert (loaded[-1].C, loaded.feature_names_in_.tolist()) == (np.inf, ["a", "é", "c"])
    assert loaded[-1].random_state.rand() == search.best_estimator_[-1].random_state.rand()
    assert loaded.fit(frame, zoo.THREE)[-1].certificate_.converged


def test_a_model_that_learns_in_steps_goes_on_after_loading(path):
    model = dualgap.HingeClassifier(solver="sgd", random_state=0)
    loaded = round_trip(model.partial_fit(zoo.X, zoo.TWO, classes=[0, 1]), path)
    first, second = (each.partial_fit(zoo.X, zoo.TWO).coef_ for each in (model, loaded))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (dualgap.SVC, "not fitted"),
        (lambda: svm.SVC().fit(zoo.X, zoo.TWO), "SVC of sklearn"),
        (lambda: StandardScaler().fit(zoo.X), "not one of dualgap's"),
        (lambda: make_pipeline(PCA(), dualgap.SVC()).fit(zoo.X, zoo.TWO), "PCA.*skops"),
        (lambda: dualgap.SVC(kernel=lambda a, b: a @ b.T).fit(zoo.X, zoo.TWO), "callable kernel"),
        (lambda: GridSearchCV(svm.SVC(), {}, refit=False).fit(zoo.X, zoo.TWO), "refit=True"),
        (lambda: {"a": 1}, "not one of dualgap's"),
    ],
)
def test_anything_else_is_refused_and_leaves_no_file(make, message, path):
    with pytest.raises(InputError, match=message):
        dualgap.save(make(), path)
    assert not path.exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content[:-1], "cut short"),
        (lambda content: content[:40], "cut short"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b"bee", b"wasp"[:3]), "checksum"),
        (lambda content: content.replace(b'"version":"1"', b'"version":"9"'), "newer dualgap"),
        (lambda content: safetensors.numpy.save({"a": zoo.X}), "not a dualgap model"),
        (lambda content: pickle.dumps(dualgap.SVC()), "not a model"),
        (lambda content: b"a,b\n1,2\n", "not a model"),
        (lambda content: b"", "not a model"),
    ],
)
def test_changed_and_foreign_files_are_refused(change, message, path):
    path.write_bytes(change((KEPT / "svc.dualgap").read_bytes()))
    with pytest.raises(InputError, match=message):
        dualgap.load(path)


@pytest.mark.parametrize("name", zoo.MODELS)
def test_every_array_is_checked_against_the_rest_behind_the_checksum(name, path):
    tree, arrays = container.read(zoo.KEPT[name])
    for key, array in arrays.items():
        container.write(path, tree, arrays | {key: array[None]})
        with pytest.raises(InputError, match="damaged"):
            dualgap.load(path)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("svc", '"SVC"', '"Popen"', "unknown class"),
        ("svc", '"n_iter_"', '"__class__"', "makes no sense"),
        ("svc", '"n_features_in_": 3', '"n_features_in_": 4', "wrong shape"),
        ("svc", '"bee", ', "", "class_weight_"),
        ("svc", '"C": 1.0', '"C": ' + "[" * 20 + "]" * 20, "nested"),
        ("svc_precomputed", '"n_features_in_": 30', '"n_features_in_": 3', "out of range"),
        ("svc_sparse", ', 3, {"array"', ', 2, {"array"', "sparse matrix"),
    ],
)
def test_inconsistent_files_are_refused(name, old, new, message, path):
    tree, arrays = container.read(zoo.KEPT[name])
    container.write(path, json.loads(json.dumps(tree).replace(old, new)), arrays)
    with pytest.raises(InputError, match=message):
        dualgap.load(path)
