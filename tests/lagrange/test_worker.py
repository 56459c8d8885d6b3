"""The time limit, and the worker process that enforces it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from dualgap.core.errors import InputError
from dualgap.lagrange import check, minimize
from dualgap.lagrange.worker import TimedSteps


def run(steps, code, seconds):
    """Run `code` in the worker, with the state as its variables."""
    return steps.run(partial(exec, code, {}), seconds)


def test_a_step_is_stopped_inside_one_operation_and_keeps_its_checkpoint():
    steps = TimedSteps({}, 60)
    code = "kept = 1; __import__('dualgap').lagrange.worker.checkpoint(); lost = 1; 9**9**9"
    assert not run(steps, code, 0.5)
    assert steps.state == {"kept": 1}
    assert run(steps, "kept += 1", 60)
    assert steps.state == {"kept": 2}


def test_an_error_reaches_the_caller_and_the_worker_is_kept():
    steps = TimedSteps({}, 60)
    run(steps, "first = __import__('os').getpid()", 60)
    with pytest.raises(ZeroDivisionError):
        run(steps, "1 / 0", 60)
    run(steps, "second = __import__('os').getpid()", 60)
    assert steps.state["first"] == steps.state["second"] != os.getpid()


def test_a_script_needs_no_main_guard_and_ends_silently(tmp_path):
    script = tmp_path / "script.py"
    script.write_text("from dualgap import lagrange\nprint(lagrange.minimize('x^2 + 3').value)")
    done = subprocess.run([sys.executable, "-W", "error", script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("3\n", "")


def test_threads_get_their_own_answers():
    with ThreadPoolExecutor(2) as pool:
        results = pool.map(minimize, [f"x^2 + {i}" for i in range(6)])
    assert [result.value for result in results] == list(range(6))


def test_a_point_is_checked():
    assert check("x^2", ["x >= 1"], 1, time_limit=60).kind == "local minimum"


def test_a_short_limit_is_reported():
    objective = "(x + y + z + u + v)^9 - (xy - z)^8 + sin(x u)"
    result = minimize(objective, ["x^2+y^2+z^2+u^2+v^2 = 1"], time_limit=0.4)
    assert result.status in ("unknown", "local")
    assert "ran out of time" in result.reason


def test_reading_keeps_to_the_limit():
    with pytest.raises(InputError, match="longer than the time limit"):
        check("x + " + "sin(1 - " * 38 + "2" + ")" * 38, [], 0, time_limit=0.05)


@pytest.mark.parametrize("limit", [0, -1, float("nan"), "10"])
def test_a_bad_time_limit_is_refused(limit):
    with pytest.raises(ValueError, match="time_limit"):
        minimize("x^2", time_limit=limit)
