import joblib
from sklearn.model_selection import ParameterGrid

from dualgap.cli.commands import demo


def test_the_demo_tunes_scores_and_certifies_beside_scikit_learn(run, monkeypatch):
    assert len(ParameterGrid(demo.GRID)) == 240
    monkeypatch.setattr(demo, "GRID", {"kernel": ["linear"], "C": [1]})
    with joblib.parallel_config("threading"):
        lines = run("demo").out.splitlines()
    assert sum(line.startswith("Certificate: optimal") for line in lines) == 2
    accuracies = [float(line.split()[-1].rstrip("%")) for line in lines if line.endswith("%")]
    assert len(accuracies) == 4
    assert min(accuracies) > 95
