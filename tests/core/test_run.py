"""Threads, BLAS limits and Ctrl-C."""

import gc
import signal
import subprocess
import sys
import threading
import time
import warnings
import weakref

import numpy as np
import pytest
from kernel_reference import blobs
from threadpoolctl import threadpool_info, threadpool_limits

import dualgap
from dualgap.core.run import start_run


def blas_limits():
    return [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]


def test_nested_maps_keep_their_order_and_pass_errors_on():
    with start_run(2) as run:
        table = run.map(lambda a: run.map(lambda b: a * b, range(5)), range(5))
        with pytest.raises(ZeroDivisionError):
            run.map(lambda a: 1 / (a - 40), range(100))
    assert table == np.outer(range(5), range(5)).tolist()


def test_the_error_is_that_of_the_first_item_to_have_one():
    second_failed = threading.Event()

    def fail(item):
        second_failed.set() if item else second_failed.wait(30)
        raise ValueError(item)

    with start_run(2) as run, pytest.raises(ValueError, match="0"):
        run.map(fail, range(2))


@pytest.mark.parametrize("outer", [1, 2, 16])
def test_sixteen_jobs_are_sixteen_threads_however_the_work_is_nested(outer):
    everyone = threading.Barrier(16, timeout=30)
    with start_run(16) as run:
        places = run.map(
            lambda _: run.map(lambda _: everyone.wait(), range(16 // outer)), range(outer)
        )
    assert sorted(np.ravel(places)) == list(range(16))


def test_a_waiting_thread_does_the_nested_work_of_its_helpers():
    both, caller = threading.Barrier(2, timeout=30), threading.get_ident()

    def meet(_):
        both.wait()
        return threading.get_ident()

    def outer(_):
        return [] if meet(None) == caller else run.map(meet, range(2))

    with start_run(2) as run:
        assert caller in max(run.map(outer, range(2)))


def test_nested_maps_stay_within_their_threads_in_a_larger_pool():
    busy, counts = set(), []

    def count(_):
        busy.add(threading.get_ident())
        time.sleep(0.001)
        counts.append(len(busy))
        busy.remove(threading.get_ident())

    with start_run(8) as large, start_run(3) as run:
        large.map(abs, range(8))
        run.map(lambda _: run.map(count, range(8)), range(8))
    assert max(counts) <= 3


def test_helpers_follow_the_callers_error_state_and_keep_no_result():
    both = threading.Barrier(2, timeout=30)

    def divide(_):
        both.wait()
        return np.ones(1) / 0

    with start_run(2) as run, np.errstate(divide="ignore"), warnings.catch_warnings(action="error"):
        kept = [weakref.ref(result) for result in run.map(divide, range(2))]
    assert [result() for result in kept] == [None, None]


# threadpoolctl cannot see Apple's Accelerate.
needs_blas_limits = pytest.mark.skipif(not blas_limits(), reason="this BLAS has no thread limit")


@needs_blas_limits
def test_the_callers_limit_caps_the_default_threads():
    with threadpool_limits(1), start_run() as default, start_run(-5) as counted_back:
        assert default.threads == counted_back.threads == 1


@needs_blas_limits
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


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_at_any_moment_leaves_blas_and_the_pool_as_they_were():
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)

    def work():
        with start_run(3) as run:
            return run.map(lambda a: sum(run.map(lambda b: a * b, range(3))), range(3))

    def work_until_interrupted(delay):
        signal.setitimer(signal.ITIMER_REAL, delay)
        for _ in range(10_000):
            work()

    # Python drops an interrupt that lands in a callback: the collector's, or that which lists BLAS.
    work()
    gc.disable()
    try:
        with threadpool_limits(2, "blas"):
            before = blas_limits()
            for delay in np.random.default_rng(0).uniform(1e-5, 1e-3, 300):
                with pytest.raises(KeyboardInterrupt):
                    work_until_interrupted(delay)
                assert work() == [0, 3, 6]
            assert blas_limits() == before
    finally:
        gc.enable()
        signal.signal(signal.SIGALRM, handler)


def test_maps_work_after_the_main_thread_has_ended():
    program = """
import threading
from dualgap.core.run import start_run
def work():
    threading.main_thread().join()
    with start_run(2) as run:
        print(run.map(abs, [-1, -2]))
threading.Thread(target=work).start()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[1, 2]\n"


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
