"""Time limits for SymPy, which has none: each step runs in a process that can be ended.

The worker is a plain subprocess that exchanges pickles over its standard streams. Unlike one from
`multiprocessing`, it never imports the caller's script, and a pool's process may start it. It ends
itself when a step overruns, so it cannot compute on after its parent has gone.
"""

import atexit
import faulthandler
import os
import pickle
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import IO, Any, Generic, TypeVar, cast

from dualgap.core.errors import DualgapError

State = TypeVar("State")

# Ctrl-C reaches the whole process group, and is for the parent to handle.
_PROGRAM = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN); "
    f"sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
)
_idle: dict[int, list["_Worker"]] = defaultdict(list)  # by process id: a fork must not share them
_state: Any = None  # in a worker, what the running step is changing


class TimedSteps(Generic[State]):
    """Applies steps to a copy of `state`, within `seconds` from when a worker is ready."""

    def __init__(self, state: State, seconds: float) -> None:
        self._pickled = pickle.dumps(state)
        _idle[os.getpid()].append(_take_worker())
        self._deadline = time.perf_counter() + seconds

    @property
    def state(self) -> State:
        """The state after the last finished step or `checkpoint`."""
        return pickle.loads(self._pickled)

    def extend(self, seconds: float) -> None:
        """Add to the time that is left."""
        self._deadline = max(self._deadline, time.perf_counter()) + seconds

    def run(self, step: Callable[[State], object], seconds: float) -> bool:
        """Run `step(state)` for at most `seconds`, and return whether it finished."""
        seconds = min(seconds, self._deadline - time.perf_counter())
        if seconds <= 0:
            return False
        worker, is_finished = _take_worker(), False
        try:
            _send(worker.requests, (step, self._pickled, seconds))
            while not is_finished:
                is_finished, self._pickled, error = pickle.load(worker.replies)
        except (EOFError, pickle.UnpicklingError):  # it ended, perhaps halfway through a reply
            return False
        finally:
            if is_finished:
                _idle[os.getpid()].append(worker)
            else:
                worker.kill()
        if error:
            raise error
        return True


def checkpoint() -> None:
    """Keep the state as it is now, in case the running step is cut off."""
    if _state is not None:
        _send(sys.stdout.buffer, (False, pickle.dumps(_state), None))


def serve() -> None:
    """Run the steps that arrive, until the parent sends None or exits."""
    global _state
    import_module("scipy.optimize")  # now, so that no step's time goes on it
    with open(os.devnull, "w") as nowhere, suppress(EOFError, BrokenPipeError):
        _send(sys.stdout.buffer, "ready")
        while request := pickle.load(sys.stdin.buffer):
            step, pickled, seconds = request
            # This watchdog needs no GIL, so it also ends a single huge multiplication.
            faulthandler.dump_traceback_later(seconds, exit=True, file=nowhere)
            try:
                _state = pickle.loads(pickled)
                step(_state)
                reply: tuple = True, pickle.dumps(_state), None
            except Exception as error:
                reply = True, pickled, error
            faulthandler.cancel_dump_traceback_later()
            _send(sys.stdout.buffer, reply)


class _Worker:
    def __init__(self) -> None:
        command = [sys.executable, "-P", "-c", _PROGRAM, *map(str, sys.path)]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.requests = cast(IO[bytes], self.process.stdin)
        self.replies = cast(IO[bytes], self.process.stdout)

    def kill(self) -> None:
        self.process.kill()
        self.process.communicate()  # closes the pipes, and waits


def _take_worker() -> _Worker:
    """Return an idle worker, or start one: about a second, to import SymPy and SciPy."""
    with suppress(IndexError):
        while (worker := _idle[os.getpid()].pop()).process.poll() is not None:
            worker.kill()
        return worker
    worker = _Worker()
    try:
        pickle.load(worker.replies)
    except BaseException as error:
        worker.kill()
        if isinstance(error, Exception):
            raise DualgapError(f"Could not start a worker with {sys.executable}.") from error
        raise
    return worker


def _send(stream: IO[bytes], message: object) -> None:
    stream.write(pickle.dumps(message))
    stream.flush()


@atexit.register
def _close_workers() -> None:
    for worker in _idle.pop(os.getpid(), []):
        worker.process.communicate(pickle.dumps(None))
