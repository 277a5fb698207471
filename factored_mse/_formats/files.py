"""Reading and writing users' files."""

import gzip
import os
import secrets
import stat
import tomllib
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from .._errors import InputError, LimitError, ParseError
from .._limits import MAX_FILE_BYTES, checkpoint, current_budget, out_of_memory, require_within

PathLike = str | os.PathLike[str]

_CHUNK = 1 << 24


@dataclass(frozen=True)
class AlreadyRead:
    """A path with its text, since a pipe can be read only once."""

    path: PathLike
    text: str

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return str(self.path)


def read_text(path: PathLike) -> str:
    """The text of a plain or gzipped UTF-8 file. Other bytes become U+FFFD, which is harmless in a comment."""
    if isinstance(path, AlreadyRead):
        return path.text
    return decoded(read_data(path))


def decoded(data: bytes) -> str:
    return data.decode("utf-8-sig", errors="replace")


def read_data(path: PathLike) -> bytes:
    """The bytes of a plain or gzipped text file."""
    data, budget = bytearray(), current_budget()
    try:
        with open(path, "rb") as raw:
            stream = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(b"\x1f\x8b") else raw
            while chunk := stream.read(_CHUNK):
                if b"\0" in chunk:
                    raise InputError(f"{path}: this is not UTF-8 text: it holds NUL bytes, as binary and UTF-16 do")
                data += chunk
                require_within(len(data), MAX_FILE_BYTES, f"{path}: the number of bytes read so far")
                if budget.used + 2 * len(data) > budget.limit:
                    raise out_of_memory()
                checkpoint()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error})") from None
    except OSError as error:
        if not error.strerror:
            raise
        raise InputError(f"{path}: cannot read it: {error.strerror.lower()}") from error
    return bytes(data)


def read_bytes(path: PathLike, most: int) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(most + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {str(error.strerror).lower()}") from error
    if len(data) > most:
        raise LimitError(f"{path}: it is larger than the limit of {most / 1e6:g} MB")
    return data


def read_toml(path: PathLike) -> dict[str, Any]:
    text = read_text(path)
    if not text.strip():
        raise ParseError(f"{path}: the file is empty")
    if "\ufffd" in text:
        line = text.count("\n", 0, text.index("\ufffd")) + 1
        raise ParseError(f"{path}:{line}: expected UTF-8 text, found other bytes; save the file as UTF-8")
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ParseError(f"{path}: this is not valid TOML: {error}") from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file whole or not at all: what was there stays until the new contents are safely on disk."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{secrets.token_hex(8)}.part"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"{path}: cannot write it: it is not a regular file")
        old = target.stat() if target.exists() else None
        try:
            with open(draft, "xb", opener=partial(os.open, mode=0o600 if old else 0o666)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if old:
                _inherit(draft, old)
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()
    except OSError as error:
        if not error.strerror:
            raise
        raise InputError(f"{path}: cannot write it: {error.strerror.lower()}") from error


def _inherit(draft: Path, old: os.stat_result) -> None:
    """Give a file the group, owner and mode of the one that it replaces, as far as the system lets us."""
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(draft, -1, old.st_gid)
            os.chown(draft, old.st_uid, -1)
    with suppress(OSError):
        draft.chmod(stat.S_IMODE(old.st_mode))


def write_text(path: PathLike, text: str) -> None:
    """As UTF-8, and gzipped if the name ends in .gz."""
    with writing(path) as file:
        file.write(gzip.compress(text.encode(), mtime=0) if os.fspath(path).endswith(".gz") else text.encode())
