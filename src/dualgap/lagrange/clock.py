"""A time limit for SymPy, whose algorithms have none of their own."""

import ctypes
import time
from collections.abc import Callable
from threading import Thread


class Clock:
    """Runs the steps of one analysis within a total number of seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self._end = time.monotonic() + seconds
        self._reserved = 0.0

    def reserve(self, share: float) -> None:
        """Keep this share of the total from the steps that follow, until it is set back to 0."""
        self._reserved = share * self.seconds

    def run(self, step: Callable[[], object], share: float = 1.0) -> bool:
        """Run `step` for at most a `share` of the total, and return whether it finished.

        The step runs in a thread and is stopped as Ctrl-C would stop it, between two bytecodes.
        That works on every platform and from any thread, which signals and forks do not. The
        limits in `exact.building` keep any single operation short.
        """
        seconds = min(share * self.seconds, self._end - self._reserved - time.monotonic())
        if seconds <= 0:
            return False
        outcome: list[Exception | None] = []

        def work() -> None:
            try:
                step()
                outcome.append(None)
            except Exception as error:
                outcome.append(error)
            except SystemExit:
                return

        thread = Thread(target=work, name="dualgap-lagrange", daemon=True)
        thread.start()
        try:
            thread.join(seconds)
        finally:
            while thread.is_alive():  # again and again, as a bare `except` may swallow it
                ctypes.pythonapi.PyThreadState_SetAsyncExc(
                    ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
                )
                thread.join(0.05)
        if outcome and outcome[0]:
            raise outcome[0]
        return bool(outcome)
