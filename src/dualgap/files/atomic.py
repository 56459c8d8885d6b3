"""Writing a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

from dualgap.core.errors import InputError


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any long work, an `output` that has no folder or is one of the `inputs`."""
    if output is None:
        return
    if output.is_dir():
        raise InputError(f"{output} is a folder; name a file to write.")
    if not output.parent.is_dir():
        raise InputError(f"Cannot write {output}: there is no folder {output.parent}.")
    for path in filter(None, inputs):
        both_exist = output.is_file() and path.is_file()
        if output.samefile(path) if both_exist else output.absolute() == path.absolute():
            raise InputError(f"Writing {output} would overwrite {path}; choose another name.")
        if path.is_dir() and output.resolve().is_relative_to(path.resolve()):
            raise InputError(f"Writing {output} would change the table in {path}; write elsewhere.")


@contextmanager
def atomic_write(path: str | os.PathLike[str] | None, mode: str = "w") -> Iterator[IO[Any]]:
    """Yield a stream whose content reaches `path` only if the block ends without an error.

    `None` is standard output. `mode` is `"w"` for UTF-8 text or `"wb"` for bytes.
    """
    text: dict[str, Any] = {} if mode == "wb" else {"encoding": "utf-8", "newline": ""}
    if path is None or _is_stream(Path(path)):
        with tempfile.TemporaryFile(mode + "+", **text) as spool:
            yield spool
            spool.seek(0)
            sys.stdout.flush()
            with nullcontext(sys.stdout.buffer) if path is None else open(path, "ab") as stream:
                shutil.copyfileobj(spool.buffer if text else spool, stream)  # type: ignore[attr-defined]
                stream.flush()
        return

    target = Path(os.path.realpath(path))  # a link stays a link
    draft = target.with_name(f".dualgap-{secrets.token_hex(8)}.part")
    try:
        with open(draft, mode.replace("w", "x"), **text) as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename in (draft, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        draft.unlink(missing_ok=True)


def _is_stream(path: Path) -> bool:
    """Tell whether `path` is a device, a pipe or an open descriptor, which cannot be replaced."""
    named = path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/"))
    return named or (path.exists() and not path.is_file())
