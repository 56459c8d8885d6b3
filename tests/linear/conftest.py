import math

import pytest

from dualgap.core.blocks import MemoryBlocks
from dualgap.solvers.linear import effort
from dualgap.solvers.linear.newton import curvature

METHODS = ["descent", "interior point", "newton", "fused newton", "conjugate gradients"]


@pytest.fixture(params=METHODS)
def method(request, monkeypatch):
    """Makes every fit begin with one method, where that applies."""
    if request.param != "interior point":
        monkeypatch.setattr(effort, "of_interior", lambda task: math.inf)
        monkeypatch.setattr(effort, "of_newton", lambda task: 1e10 * (request.param == "descent"))
    if request.param == "fused newton":  # as on a cluster
        monkeypatch.setattr(MemoryBlocks, "is_remote", True)
    if request.param == "conjugate gradients":
        monkeypatch.setattr(curvature, "LARGEST_FORMED", 1)
    return request.param
