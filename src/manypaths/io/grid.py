"""Delimited text and worksheets as one thing: rows of text cells."""

import csv
import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from manypaths.core.errors import InputError
from manypaths.io.source import check_shape, damaged

# A row is one string, which costs far less than a list of cells. `str.strip` takes this separator for white space.
SEP = "\x1f"
MAX_SHEET_CELLS = 100_000_000
_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_LINES_IN_A_ROW = 20


@dataclass
class Grid:
    """Rows whose cells are joined by `SEP`, and the delimiter that the file used."""

    rows: list[str]
    delimiter: str = ""


def cells_of(row: str) -> list[str]:
    """The cells of a row, without their padding."""
    return [cell.strip() for cell in row.split(SEP)]


def spread(rows: Sequence[str], count: int) -> list[str]:
    """Up to `count` rows, evenly spaced."""
    return list(rows if len(rows) <= count else (rows[(2 * i + 1) * len(rows) // (2 * count)] for i in range(count)))


def decode(data: bytes) -> str:
    """Bytes as text."""
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=_ENCODINGS, threshold=1.0, preemptive_behaviour=False).best()
    text = "\0" if match is None else str(match)
    if "\0" in text:
        raise InputError("It is not text or a known table format. Save it as CSV, Excel, Parquet or NumPy.")
    return text.removeprefix("\ufeff")


def text_grid(text: str, decimal: str | None) -> Grid:
    """Split delimited text into rows and cells."""
    from clevercsv import Detector

    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_shape(text.count("\n"), 1)
    lines = text.split("\n")
    sample = "\n".join(line[:400] for line in spread([line for line in lines if line.strip()], 30))
    # An unquoted comma cannot be both the decimal mark and the delimiter.
    choices = ";\t|" if decimal == "comma" and '"' not in sample else ",;\t|"
    dialect = Detector().detect(sample, delimiters=list(choices), method="consistency")
    if dialect is None:
        raise InputError("Its delimiter is unclear. Separate the cells with commas, semicolons or tabs, one kind only.")
    # Columns of numbers set apart by spaces, as `numpy.savetxt` writes them.
    delimiter = dialect.delimiter or (" " if len(re.findall(r"\d +[-+]?\d*\.\d", sample)) > 2 else SEP)
    return Grid(list(_rows(lines, delimiter)), delimiter)


def _rows(lines: list[str], delimiter: str) -> Iterator[str]:
    remaining = iter(lines)
    for number, line in enumerate(remaining, 1):
        if '"' not in line or line.startswith("#"):
            yield SEP.join(line.split()) if delimiter == " " else line.replace(delimiter, SEP)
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
