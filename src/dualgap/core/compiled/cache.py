"""Machine code on disk, under names that follow from the sources that it was compiled from."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^\s*(?:from|import) dualgap\.([\w.]+)", re.MULTILINE)


@cache
def _digest_and_imports(path: Path) -> tuple[bytes, list[Path]]:
    try:
        source, imports = path.read_bytes(), []
    except OSError:  # as in a zip file: no stored code can be known to match
        return secrets.token_bytes(), []
    for name in _IMPORT.findall(source):
        module = PACKAGE.joinpath(*name.decode().split("."))
        imports += sorted(module.glob("*.py")) or [module.with_suffix(".py")]
    return hashlib.sha256(source).digest(), imports


@cache
def stamp(path: str) -> str:
    """Return a hash of the module at `path`, and of all that it imports from us at any depth."""
    files, digests = [Path(path)], set()
    for file in files:
        digest, imports = _digest_and_imports(file)
        if digest not in digests:
            digests.add(digest)
            files += imports
    return hashlib.sha256(b"".join(sorted(digests))).hexdigest()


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
