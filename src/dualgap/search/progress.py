"""The progress bar of a job of many fits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(title: str, fits: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts finished fits, and shows the time left. 0 `fits` is silent."""
    if not fits:
        yield lambda done: None
        return
    from rich import console, progress

    columns = *progress.Progress.get_default_columns(), progress.MofNCompleteColumn()
    with progress.Progress(*columns, console=console.Console(stderr=True)) as display:
        task = display.add_task(title, total=fits)
        yield lambda done: display.advance(task, done)
