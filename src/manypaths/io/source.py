"""The bytes of a file or of standard input, unpacked, within the limits on size."""

import contextlib
import io
import os
import re
import sys
import zipfile
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import IO

from manypaths.core.errors import InputError
from manypaths.core.text import listed

MAX_BYTES = 4 * 2**30
MAX_ROWS = 20_000_000
MAX_COLUMNS = 1_000_000
MAX_CELLS = 500_000_000
# Numbers pack about 3 to 1. Past SMALL_BYTES, this ratio marks a file that is not worth unpacking to the end.
MAX_RATIO = 200
SMALL_BYTES = 2**27

_PACKERS = {b"\x1f\x8b": "gzip", b"BZh[1-9]1AY": "bz2", b"\xfd7zXZ": "lzma"}
SAME_CELLS = "Give every row the same cells, and quote any value that contains the delimiter."
ZIP = b"PK\x03\x04"


@contextlib.contextmanager
def opened(path: str | Path) -> Iterator[IO[bytes]]:
    """A stream that can seek, of a file or of standard input for "-", with gzip, bzip2 or xz undone."""
    with contextlib.ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if str(path) == "-" else stack.enter_context(open(os.path.expanduser(path), "rb"))
        except (OSError, ValueError) as error:
            raise InputError(f"It cannot be opened ({getattr(error, 'strerror', error)}). Check the path.") from None
        if str(path) == "-" or not stream.seekable():
            stream = _drain(stream)
        _check_bytes(size := stream.seek(0, os.SEEK_END))
        start = peek(stream, 8)
        for magic, module in _PACKERS.items():
            if re.match(magic, start):
                stream = stack.enter_context(import_module(module).open(stream))
                with damaged("compressed file"):
                    stream = _unpack(stream, size)
        yield stream


def peek(stream: IO[bytes], size: int) -> bytes:
    """The first bytes of a stream, which is left at its start."""
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def open_archive(data: bytes) -> zipfile.ZipFile:
    """A zip archive whose members, unpacked, fit the limits."""
    with damaged("zip archive"):
        archive = zipfile.ZipFile(io.BytesIO(data))
    _check_bytes(sum(member.file_size for member in archive.infolist()), len(data))
    return archive


def members(archive: zipfile.ZipFile) -> list[str]:
    """The files of an archive, without folders and the hidden files that macOS adds."""
    return [name for name in archive.namelist() if not name.endswith("/") and PurePosixPath(name).name[:1] != "."]


def choose(wanted: str, names: Sequence[str], what: str) -> str:
    """The name that the user means, whatever its letter case or ending."""
    for spelling in (str, str.casefold, lambda name: PurePosixPath(name).stem.casefold()):
        found = [name for name in names if spelling(name.strip()) == spelling(wanted.strip())]
        if len(found) == 1:
            return found[0]
    raise InputError(f"There is no {what} {wanted!r}. Choose from {listed(names, 12)}.")


def check_shape(rows: int, columns: int) -> None:
    """Refuse a table before memory is spent on it."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise InputError(
            f"The table is {rows:,} rows by {columns:,} columns, past the limit of {MAX_ROWS:,} rows, "
            f"{MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. Use longer periods or fewer columns."
        )


@contextlib.contextmanager
def damaged(what: str) -> Iterator[None]:
    """Blame the file for whatever a library raises while decoding it; each library has errors of its own."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except BaseException as error:
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":  # Rust's is no Exception
            raise
        raise InputError(f"It is not a readable {what} ({str(error)[:200]!r}). Export it again.") from None


@contextlib.contextmanager
def naming(path: str | Path) -> Iterator[None]:
    """Put the file's name in front of each refusal."""
    name = "Standard input" if str(path) == "-" else repr(str(path))
    try:
        yield
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    except MemoryError:
        raise InputError(f"{name}: It does not fit in memory. Use longer periods or fewer columns.") from None


def _drain(stream: IO[bytes]) -> io.BytesIO:
    held = io.BytesIO()
    while chunk := stream.read(2**24):
        held.write(chunk)
        _check_bytes(held.tell())
    return held


def _unpack(stream: IO[bytes], packed: int) -> IO[bytes]:
    data = stream.read(SMALL_BYTES)
    size = len(data)
    # Measure a large file without holding it, so that a refusal costs no memory.
    while chunk := stream.read(2**24):
        size += len(chunk)
        _check_bytes(size, packed)
    stream.seek(0)
    return io.BytesIO(data) if size == len(data) else stream


def _check_bytes(size: int, packed: int | None = None) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"It holds more than the limit of {MAX_BYTES / 2**30:g} GiB{'' if packed is None else ' once unpacked'}. "
            "Use longer periods or fewer columns."
        )
    if packed is not None and size > max(SMALL_BYTES, MAX_RATIO * packed):
        raise InputError(
            f"It unpacks to more than the limit of {MAX_RATIO} times its size. If it is a real table, unpack it first."
        )
