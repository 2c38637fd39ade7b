"""Tell a file's format from its first bytes, and hand it to the library that decodes it."""

import io
import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO, TypeAlias

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.text import listed
from manypaths.io.grid import Grid, check_sheet_sizes, open_text, text_grid, workbook_grids
from manypaths.io.sheet import Sheet, Spelling, from_frame, from_grid
from manypaths.io.source import ZIP, check_shape, choose, damaged, members, open_archive, opened, peek

Content: TypeAlias = dict[str, Grid] | pd.DataFrame | str  # sheets by name, a typed table, or JSON text
_OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def open_content(path: str | Path, spelling: Spelling) -> tuple[Content, list[str]]:
    """What a file holds, before any of it is interpreted."""
    with opened(path) as stream:
        if peek(stream, 4) != ZIP:
            return _decoded(stream, spelling), []
        data = stream.read()
    archive = open_archive(data)
    inside = members(archive)
    if {"[Content_Types].xml", "mimetype"} & set(inside):
        check_sheet_sizes(archive)
        return _sheets(data, spelling), []
    if inside and all(name.endswith(".npy") for name in inside):
        return _arrays(archive, inside, spelling.sheet), []
    name = _member(inside, Path(path).stem, spelling.sheet)
    with damaged("zip archive"):
        member = io.BytesIO(archive.read(name))
    return _decoded(member, spelling), [f"Read {name!r} from the archive."]


def _decoded(stream: IO[bytes], spelling: Spelling) -> Content:
    start = peek(stream, 8)
    if start.startswith(_OLD_EXCEL):
        return _sheets(stream.read(), spelling)
    if start.startswith((b"PAR1", b"ARROW1")):
        return _arrow(stream.read())
    if start.startswith(b"\x93NUMPY"):
        return _array_frame(_array(stream.read()))
    if re.match(rb"\x80[\x02-\x05]", start):
        raise InputError("It is a pickle, which could run code and is never opened. Save it as Parquet or CSV.")
    opening, text = open_text(stream)
    with text:
        if re.match(r'\s*(\{\s*["}]|\[\s*[\[{])', opening):
            return text.read()
        if re.match(r"\s*<(!doctype|html|\?xml)|version https://git-lfs", opening, re.IGNORECASE):
            raise InputError("It is a web page or a pointer to a file, not a table. Download the data as CSV.")
        return {"": text_grid(opening, text, spelling.decimal)}


def as_sheet(content: Content, spelling: Spelling) -> Sheet:
    """The one table in the content. Of several worksheets, it is the only one with dates."""
    if isinstance(content, str):
        raise InputError("It is JSON, where a table is needed. Save the table as CSV or Parquet.")
    if isinstance(content, pd.DataFrame):
        return from_frame(content, spelling)
    if len(content) == 1:
        return from_grid(next(iter(content.values())), spelling)
    dated: dict[str, Sheet | None] = {}
    for name, grid in content.items():
        try:
            sheet = from_grid(grid, spelling)
        except InputError:
            # A faulty table must not lose to a tidy summary, so only a short sheet may be passed over.
            if len(grid.rows) > 100:
                dated[name] = None
            continue
        if sheet.dated and len(sheet.frame) > 2:
            dated[name] = sheet
    if len(dated) != 1:
        raise InputError(f"It has several sheets. Pass --sheet (sheet= in Python): {listed(list(content), 12)}.")
    name, found = dated.popitem()
    sheet = found or from_grid(content[name], spelling)
    sheet.notes.insert(0, f"Read sheet {name!r}, the only one with a table of dates.")
    return sheet


def _sheets(data: bytes, spelling: Spelling) -> dict[str, Grid]:
    grids = workbook_grids(data, spelling.decimal)
    if not grids:
        raise InputError("Every sheet is empty. Export it again.")
    if spelling.sheet is None:
        return grids
    name = choose(spelling.sheet, list(grids), "sheet")
    return {name: grids[name]}


def _member(inside: list[str], stem: str, wanted: str | None) -> str:
    if wanted is not None:
        return choose(wanted, inside, "member")
    found = [name for name in inside if PurePosixPath(name).stem == stem] or inside
    if len(found) != 1:
        raise InputError(f"The archive holds {listed(inside) or 'no file'}. Pass one with --sheet, or unpack it.")
    return found[0]


def _arrow(data: bytes) -> pd.DataFrame:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with damaged("Parquet or Arrow file"):
        if data.startswith(b"ARROW1"):
            reader = pa.ipc.open_file(pa.BufferReader(data))
            check_shape(reader.num_record_batches and reader.get_batch(0).num_rows * (reader.num_record_batches - 1),
                        len(reader.schema))  # fmt: skip
            return reader.read_pandas(date_as_object=False)
        parquet = pq.ParquetFile(pa.BufferReader(data))
        check_shape(parquet.metadata.num_rows, parquet.metadata.num_columns)
        return parquet.read(use_pandas_metadata=True).to_pandas(date_as_object=False)


def _array(data: bytes) -> np.ndarray:
    with damaged("NumPy array of numbers"):
        return np.load(io.BytesIO(data), allow_pickle=False)


def _array_frame(array: np.ndarray) -> pd.DataFrame:
    if array.ndim not in (1, 2) or array.dtype.kind not in "iufV" or not array.size:
        raise InputError(
            f"The array has shape {array.shape} and type {array.dtype}. Save numbers, periods down and series across."
        )
    check_shape(len(array), array.size // len(array))
    with damaged("NumPy table"):
        return pd.DataFrame(array if array.dtype.names else array.astype(float))


def _arrays(archive: zipfile.ZipFile, inside: list[str], wanted: str | None) -> pd.DataFrame:
    """The one numeric array of an .npz file, with its dates if an array of them is as long."""
    with damaged("NumPy archive"):
        arrays = {name.removesuffix(".npy"): _array(archive.read(name)) for name in inside}
    numeric = [name for name, array in arrays.items() if array.dtype.kind in "iufV" and array.ndim]
    frame = _array_frame(arrays[_member(numeric, "", wanted)])
    for name, array in arrays.items():
        if array.shape == (len(frame),) and array.dtype.kind in "MU":
            frame.insert(0, name, array, allow_duplicates=True)
    return frame
