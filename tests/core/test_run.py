"""Threads, BLAS limits and Ctrl-C."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from kernel_reference import blobs
from threadpoolctl import threadpool_info, threadpool_limits

import dualgap
from dualgap.core import compiled
from dualgap.core.run import start_run


def blas_limits():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_nested_maps_keep_their_order_and_pass_errors_on():
    with start_run(2) as run:
        table = run.map(lambda a: run.map(lambda b: a * b, range(5)), range(5))
        with pytest.raises(ZeroDivisionError):
            run.map(lambda a: 1 / (a - 40), range(100))
    assert table == np.outer(range(5), range(5)).tolist()


def test_the_callers_limit_caps_the_default_threads():
    with threadpool_limits(1), start_run() as default, start_run(-5) as counted_back:
        assert default.threads == counted_back.threads == 1


def test_blas_limits_return_when_the_last_of_overlapping_runs_ends():
    before, entered, leave = blas_limits(), threading.Event(), threading.Event()

    def outlast():
        with start_run():
            entered.set()
            leave.wait(30)

    other = threading.Thread(target=outlast)
    with start_run():
        other.start()
        entered.wait(30)
    during = blas_limits()
    leave.set()
    other.join()
    assert set(during) == {1}
    assert blas_limits() == before


def test_fits_leave_threads_random_state_and_arrays_alone():
    X, y = blobs(3000)
    X.flags.writeable = y.flags.writeable = False
    dualgap.SVC().fit(X, y)
    threads, state = threading.active_count(), np.random.get_state()[1].copy()  # noqa: NPY002
    for _ in range(3):
        dualgap.SVC(probability=True).fit(X, y)
    assert threading.active_count() == threads
    assert (np.random.get_state()[1] == state).all()  # noqa: NPY002


def test_a_function_with_nowhere_to_cache_still_compiles():
    scope = {}
    exec("def double(x): return 2 * x", scope)  # it has no file, so Numba finds no cache folder
    assert compiled.compiled(scope["double"])(4) == 8


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_ends_a_fit():
    program = """
import signal, numpy as np, dualgap
signal.signal(signal.SIGINT, signal.default_int_handler)
rng = np.random.default_rng(0)
X, y = rng.normal(size=(90_000, 30)), rng.integers(4, size=90_000)
dualgap.SVC().fit(X[:6000], y[:6000])
print(flush=True)
dualgap.SVC(C=100).fit(X, y)
"""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **pipes) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(1)
            process.send_signal(signal.SIGINT)
            assert "KeyboardInterrupt" in process.communicate(timeout=30)[1]
        finally:
            process.kill()


def test_every_public_name_loads():
    assert all(getattr(dualgap, name).__doc__ for name in dualgap.__all__)
    assert set(dualgap.__all__) < set(dir(dualgap))
    assert not hasattr(dualgap, "SVM")
