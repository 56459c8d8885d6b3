"""The lines of a text file, which may be compressed."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from xopen import xopen

from dualgap.core.errors import InputError

MAX_LINE_LENGTH = 2**26


def read_lines(path: Path, encoding: str = "utf-8") -> Iterator[str]:
    """Yield each line of `path`, with any kind of line end as a newline. `-` is standard input."""
    number = 1
    try:
        with io.TextIOWrapper(_open_bytes(path), encoding) as text:
            while line := text.readline(MAX_LINE_LENGTH):
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(
                        f"{path}, line {number}: a line may have {MAX_LINE_LENGTH:,} characters."
                    )
                yield line.removeprefix("\ufeff")
                number += 1
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start)  # decoding runs ahead of the lines
        raise InputError(
            f"{path}, line {number}: this is not {encoding.upper()} text. Save it as UTF-8, or "
            "give a table's --encoding, such as cp1252 or utf-16."
        ) from error
    except (InputError, MemoryError):
        raise
    except Exception as error:  # each decompressor has errors of its own
        if isinstance(error, OSError) and error.filename:
            raise
        raise InputError(f"{path} cannot be read: {error}.") from error


def _open_bytes(path: Path) -> IO[bytes]:
    if not (path.suffix.lower() == ".zip" or (path.is_file() and zipfile.is_zipfile(path))):
        return xopen(str(path), "rb", threads=0)
    with zipfile.ZipFile(path) as archive:  # a member stays open until it is closed itself
        names = [name for name in archive.namelist() if not re.search("^__MACOSX/|/$", name)]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files; unpack it, and name one.")
        return archive.open(names[0])
