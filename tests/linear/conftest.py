import pytest

from dualgap.solvers.linear import automatic, curvature


@pytest.fixture(params=["descent", "newton", "conjugate gradients"])
def method(request, monkeypatch):
    """Makes every fit use one method."""
    budget = 1e10 if request.param == "descent" else 0
    monkeypatch.setattr(automatic, "_newton_work", lambda problem, whole: budget)
    if request.param == "conjugate gradients":
        monkeypatch.setattr(curvature, "LARGEST_FORMED", 1)
    return request.param
