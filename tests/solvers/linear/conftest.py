import math

import pytest

from dualgap.core.blocks import MemoryBlocks
from dualgap.solvers.linear import cost_model, interior, newton
from dualgap.solvers.linear.descent import Descent
from dualgap.solvers.linear.newton import curvature

METHODS = ["descent", "interior point", "newton", "fused newton", "conjugate gradients"]


@pytest.fixture
def methods_run(monkeypatch):
    """The names of the methods that fits have entered, in order."""
    names = []

    def record(name, owner):
        solve = owner.solve
        monkeypatch.setattr(owner, "solve", lambda *a, **k: names.append(name) or solve(*a, **k))

    record("descent", Descent)
    record("interior point", interior)
    record("newton", newton)
    record("conjugate gradients", curvature.Implicit)
    return names


@pytest.fixture(params=METHODS)
def method(request, monkeypatch, methods_run):
    """Makes fits begin with one method, and asserts that it ran. Tests skip where it cannot."""
    name = request.param
    if name != "interior point":
        monkeypatch.setattr(cost_model, "of_interior", lambda task: math.inf)
    is_newton = name not in ("descent", "interior point")
    monkeypatch.setattr(cost_model, "of_newton", lambda task: 0 if is_newton else 1e10)
    if name == "fused newton":  # as on a cluster
        monkeypatch.setattr(MemoryBlocks, "is_remote", True)
    if name == "conjugate gradients":
        monkeypatch.setattr(curvature, "LARGEST_FORMED", 1)
    yield name
    if methods_run:
        assert methods_run[0] == ("newton" if is_newton else name)
        assert name.removeprefix("fused ") in methods_run
