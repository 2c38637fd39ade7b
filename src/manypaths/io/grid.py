"""Delimited text and worksheets as one thing: rows of text cells."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import IO, TextIO

import numpy as np

from manypaths.core.errors import InputError
from manypaths.io.source import check_shape, damaged, peek

# A row is one string, which costs far less than a list of cells. `str.strip` takes this separator for white space.
SEP = "\x1f"
MAX_SHEET_CELLS = 100_000_000
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_NOT_DELIMITERS = re.compile(r""""[^"\n]*"|["']|;(?= ?\w+=)|(?<=,)\t""")  # quoted text, "a=1;b=2" and padding
_OPENING_BYTES = 2**20
_LINES_IN_A_ROW = 20


@dataclass
class Grid:
    """Rows whose cells are joined by `SEP`, and the delimiter that the file used."""

    rows: list[str]
    delimiter: str = ""


def cells_of(row: str) -> list[str]:
    """The cells of a row, without their padding."""
    return [cell.strip() for cell in row.split(SEP)]


def count_cells(row: str) -> int:
    """The width of a row. NumPy counts a long one several times faster than `str.count`."""
    if len(row) < 10_000:
        return row.count(SEP) + 1
    return int(np.count_nonzero(np.frombuffer(row.encode(), np.uint8) == ord(SEP))) + 1


def spread(rows: Sequence[str], count: int) -> list[str]:
    """Up to `count` rows, evenly spaced."""
    return list(rows if len(rows) <= count else (rows[(2 * i + 1) * len(rows) // (2 * count)] for i in range(count)))


def open_text(stream: IO[bytes]) -> tuple[str, TextIO]:
    """The opening lines of a text file, and a stream of all of them. Decoding it whole would double its memory."""
    from charset_normalizer import from_bytes

    opening = peek(stream, _OPENING_BYTES)
    if len(opening) == _OPENING_BYTES:
        opening = opening[: opening.rfind(b"\n") if b"\n" in opening else None]
        # Short lines cost more memory than their text, so count them first.
        if (lines := opening.count(b"\n") or opening.count(b"\r")) > _OPENING_BYTES / 1000:
            ending = b"\n" if b"\n" in opening else b"\r"
            lines = sum(chunk.count(ending) for chunk in iter(lambda: stream.read(_OPENING_BYTES), b""))
            stream.seek(0)
        check_shape(lines, 1)
    match = from_bytes(opening, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise InputError("It is not text or a known table format. Save it as CSV, Excel, Parquet or NumPy.")
    if not str(match).strip():
        raise InputError("It is empty. Export it again.")
    encoding = "utf_8_sig" if match.encoding == "utf_8" else match.encoding
    return str(match), io.TextIOWrapper(stream, encoding, "replace")


def text_grid(opening: str, stream: TextIO, decimal: str | None) -> Grid:
    """Split delimited text into rows and cells."""
    lines = [line for line in opening.splitlines() if re.search(r"\d", line)] or opening.splitlines()
    middle = lines[len(lines) // 4 : len(lines) - len(lines) // 4]  # clear of titles and footers
    sample = _NOT_DELIMITERS.sub("0", "\n".join(spread(middle, max(2, min(40, 100_000 // (1 + len(middle[0])))))))
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;,|")  # a comma beside another delimiter is a decimal mark
    try:
        # An unquoted comma cannot be both the decimal mark and the delimiter.
        delimiter = sniffer.sniff(sample, "\t;|" if decimal == "comma" and '"' not in opening else "\t;,|").delimiter
    except csv.Error:
        # One column, or numbers set apart by spaces, as `numpy.savetxt` writes them.
        delimiter = " " if re.search(r"\d +[-+]?\d*\.\d", sample) else SEP
    return Grid(list(_rows(stream, delimiter)), delimiter)


def _rows(remaining: TextIO, delimiter: str) -> Iterator[str]:
    for number, line in enumerate(remaining, 1):
        if '"' not in line or line.startswith("#"):
            yield SEP.join(line.split()) if delimiter == " " else line.rstrip("\n").replace(delimiter, SEP)
            continue
        # A quoted cell may run over several lines, but a quote left open must not swallow the rows below.
        following = chain([line], islice(remaining, _LINES_IN_A_ROW), [None])
        try:
            reader = csv.reader(following, delimiter=delimiter, skipinitialspace=True)  # type: ignore[arg-type]
            yield SEP.join(next(reader))
        except csv.Error:
            raise InputError(f"A quote opens on line {number} and does not close. Close it or remove it.") from None


def workbook_grids(data: bytes, decimal: str | None) -> dict[str, Grid]:
    """Each worksheet that holds anything. Formulas give their saved values."""
    from python_calamine import CalamineWorkbook

    grids = {}
    with damaged("workbook"):
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in book.sheet_names:
            cells = book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            if rows := [SEP.join(_as_text(cell, decimal) for cell in row) for row in cells]:
                grids[name] = Grid(rows)
    return grids


def check_sheet_sizes(archive: zipfile.ZipFile) -> None:
    """A sheet is loaded as one rectangle, so a stray cell in its far corner would take all the memory there is."""
    for name in archive.namelist():
        if "worksheets/" in name and name.endswith(".xml"):
            with damaged("workbook"), archive.open(name) as stream:
                corner = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', stream.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**place for place, letter in enumerate(corner[1][::-1]))
                if columns * int(corner[2]) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet reaches cell {(corner[1] + corner[2]).decode()}, past the limit of "
                        f"{MAX_SHEET_CELLS:,} cells. Delete the stray cells, or save the table as CSV."
                    )


def _as_text(cell: object, decimal: str | None) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        if text[-4:-3] == "." and "e" not in text:
            text += "0"  # a typed 1.234 must not look like 1234 with a thousands mark
        return text.replace(".", ",") if decimal == "comma" else text
    return cell.isoformat() if isinstance(cell, datetime.date | datetime.time) else str(cell)
