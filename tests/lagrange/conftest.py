"""Steps run in the test's own process, so that no answer depends on how busy the machine is."""

import os
import pickle

import pytest

from dualgap.lagrange import analysis, interface


class UntimedSteps:
    """Passes the state through pickle, as a worker does."""

    def __init__(self, state, seconds):
        self.state = state

    def extend(self, seconds):
        pass

    def run(self, step, seconds):
        step(self.state)
        self.state = pickle.loads(pickle.dumps(self.state))
        return True


@pytest.fixture(autouse=True)
def untimed(request, monkeypatch):
    if request.path.name != "test_worker.py" and "SWEEP" not in os.environ:
        for module in (analysis, interface):
            monkeypatch.setattr(module, "TimedSteps", UntimedSteps)
