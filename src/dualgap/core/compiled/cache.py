"""Machine code on disk, under names that follow from the sources that it was compiled from."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(rb"\n *(?:from|import) dualgap\.([\w.]+)")


@cache
def _files_of(name: bytes) -> list[str]:
    """Return the file of our module `name`, or if it is a folder, the files of all its modules."""
    module = PACKAGE.joinpath(*name.decode().split("."))
    return [*map(str, module.glob("*.py"))] if module.is_dir() else [f"{module}.py"]


@cache
def _digest_and_imports(path: str) -> tuple[bytes, list[str]]:
    try:
        source = Path(path).read_bytes()
    except OSError:  # as in a zip file: no stored code can be known to match
        return secrets.token_bytes(), []
    imports = [file for name in _IMPORT.findall(b"\n" + source) for file in _files_of(name)]
    return hashlib.sha256(source).digest(), imports


@cache
def stamp(path: str) -> str:
    """Return a hash of the module at `path`, and of all that it imports from us at any depth."""
    digests, pending = {}, {path}
    while pending:
        file = pending.pop()
        digests[file], imports = _digest_and_imports(file)
        pending.update(imported for imported in imports if imported not in digests)
    return hashlib.sha256(b"".join(sorted(digests.values()))).hexdigest()


def user_folder() -> Path:
    """Return the folder for code that is compiled on demand."""
    if folder := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(folder, "dualgap")
    import platformdirs

    return platformdirs.user_cache_path("dualgap", appauthor=False)


def _checksum(key: str, code: bytes) -> bytes:
    return hashlib.sha256(key.encode() + code).digest()


def read(folder: Path, key: str) -> bytes | None:
    """Return the code that is stored under `key`, unless it is missing or damaged."""
    try:
        content = (folder / key).read_bytes()
    except OSError:
        return None
    checksum, code = content[:32], content[32:]
    return code if checksum == _checksum(key, code) else None


def write(folder: Path, key: str, code: bytes) -> None:
    """Store `code` under `key`, whole or not at all."""
    folder.mkdir(parents=True, exist_ok=True)
    draft = folder / f"{secrets.token_hex(8)}.part"
    try:
        draft.write_bytes(_checksum(key, code) + code)
        draft.replace(folder / key)
    finally:
        with suppress(OSError):
            draft.unlink()
