"""The live progress line of `verbose=True`."""

from collections.abc import Iterator
from contextlib import contextmanager

from dualgap.core.run import Progress, Reporter


@contextmanager
def live_progress(title: str, measure: str, tol: float) -> Iterator[Reporter]:
    """Yield a reporter that shows `measure` falling toward `tol`, on standard error."""
    from rich import console, progress  # Rich takes longer to import than a small fit takes

    columns = progress.SpinnerColumn(), "{task.description}", progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True)) as display:
        task = display.add_task(f"{title}: starting", total=None)

        def show(now: Progress) -> None:
            done, count = now.subproblems_done, now.subproblems
            problems = f"{done:,} of {count:,} problems, " if count > 1 else ""
            state = f"iteration {now.iteration:,}, {measure} {now.error:.1e} (tol {tol:g})"
            display.update(task, description=f"{title}: {problems}{state}")

        yield show
