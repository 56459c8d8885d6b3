"""The lines of a text file, which may be compressed."""

import io
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

from xopen import xopen

from dualgap.core.errors import InputError

MAX_LINE_LENGTH = 2**26

_UNDECODED = re.compile("[\udc80-\udcff]")


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield each line of `path`, with any kind of line end as a newline. `-` is standard input."""
    try:
        with ExitStack() as stack:
            raw = _open_bytes(path, stack)
            text = stack.enter_context(io.TextIOWrapper(raw, encoding, "surrogateescape"))
            for number, line in enumerate(iter(lambda: text.readline(MAX_LINE_LENGTH), ""), 1):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(
                        f"{path}, line {number}: a line may have {MAX_LINE_LENGTH:,} characters."
                    )
                if not line.isascii():
                    if _UNDECODED.search(line):
                        raise InputError(
                            f"{path}, line {number}: this is not {encoding.upper()} text. Save it "
                            "as UTF-8, or give a table's --encoding, such as cp1252 or utf-16."
                        )
                    line = line.removeprefix("\ufeff")
                yield line
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each decompressor and codec has errors of its own
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError(f"{path} cannot be read: {error}.") from error


def _open_bytes(path: Path, stack: ExitStack) -> IO[bytes]:
    if path.suffix.lower() != ".zip":
        return xopen(str(path), "rb", threads=0)
    archive = stack.enter_context(zipfile.ZipFile(path))
    names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files; unpack it, and name one.")
    return archive.open(names[0])
