"""Each trial's parameters, from a table of them or from labels such as ``fast=10, slow=100``."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from manypaths.core.errors import InputError
from manypaths.core.text import listed
from manypaths.io import names
from manypaths.io.formats import open_content
from manypaths.io.grid import cells_of
from manypaths.io.header import distinct, typed
from manypaths.io.sheet import Spelling

Params = dict[str, dict[str, Any]]


def params_in_labels(labels: list[str]) -> Params:
    """The parameters that every label spells out, if they all do."""
    params = {}
    for label in labels:
        pairs = [part.partition("=") for part in re.split(r"[,;] ?", label)]
        if not all(name and value and "=" not in value for name, _, value in pairs):
            return {}
        params[label] = {name.strip(): typed(value.strip()) for name, _, value in pairs}
    return params


def read_params(path: str | Path, labels: list[str], spelling: Spelling, notes: list[str]) -> Params:
    """Match rows to trials by a column of their names, or else by position. It may name more trials than `labels`."""
    table = _table(path, Spelling(decimal=spelling.decimal))
    spelt = {label.casefold(): label for label in labels}
    exact = {label: label for label in labels}
    owners = {
        column: [exact.get(str(cell)) or spelt.get(str(cell).casefold(), str(cell)) for cell in table[column]]
        for column in table
    }
    key = max(owners, key=lambda column: len(exact.keys() & owners[column]))
    found = set(owners[key])
    # A parameter that happens to share a few values with numbered trials is not their name.
    if exact.keys() <= found or (exact.keys() & found and not all(label.isdigit() for label in labels)):
        if lacking := [label for label in labels if label not in found]:
            raise InputError(f"Column {key!r} has no row for {listed(lacking)}. Add one for each trial.")
        if twice := [name for name, count in Counter(owners[key]).items() if count > 1]:
            raise InputError(f"Column {key!r} has two rows for {listed(twice)}. Keep one for each trial.")
        is_name = table.shape[1] > 1 and (names.is_named(key, rf"{names.SERIES}|column 1|index|file")
                                          or not all(map(str.isdigit, labels)))  # fmt: skip
        rows = table.drop(columns=key) if is_name else table
        return dict(zip(owners[key], rows.to_dict("records"), strict=True))
    if len(table) != len(labels):
        raise InputError(
            f"It has {len(table):,} rows for {len(labels):,} trials, and no column of their names. "
            f"Add a column with names such as {labels[0]!r}."
        )
    notes.append("Matched the parameters to the trials by position, as no column has the trials' names.")
    rows = table.drop(columns="column 1", errors="ignore") if table.shape[1] > 1 else table
    return dict(zip(labels, rows.to_dict("records"), strict=True))


def _table(path: str | Path, spelling: Spelling) -> pd.DataFrame:
    content = open_content(path, spelling)[0]
    if isinstance(content, pd.DataFrame):
        table = content if isinstance(content.index, pd.RangeIndex) else content.reset_index(allow_duplicates=True)
        return table.set_axis(distinct([str(label) for label in table]), axis=1).astype(object)
    if isinstance(content, str):
        raise InputError("It is JSON, where a table is needed. Save the parameters as CSV, one row for each trial.")
    sheets = list(content) if len(content) == 1 else names.named(content, "param.*")
    if len(sheets) != 1:
        raise InputError("It has several sheets. Name the one with the parameters 'params'.")
    grid = content[sheets[0]]
    rows = [cells_of(row) for row in grid.rows if row.strip() and not row.startswith(("# ", "```", "sep="))]
    width = max((sum(map(bool, cells)) for cells in rows), default=0)
    while rows and sum(map(bool, rows[0])) < max(width - 1, min(width, 2) - (not rows[0][0])):
        del rows[0]  # a title
    if len(rows) < 2:
        raise InputError("It has no parameters. Give it a header and one row for each trial.")
    table = pd.DataFrame(rows, dtype=object).fillna("")
    table = table.loc[:, (table != "").any()]
    header = distinct(table.iloc[0].tolist())
    comma = spelling.decimal == "comma" or (spelling.decimal is None and grid.delimiter == ";")
    cells = [[_value(cell, comma) for cell in row] for row in table.iloc[1:].to_numpy()]
    return pd.DataFrame(cells, columns=header, dtype=object)


def _value(cell: str, comma: bool) -> Any:
    return typed(cell.replace(",", ".") if comma and re.fullmatch(r"-?\d+,\d+", cell) else cell) if cell else None
