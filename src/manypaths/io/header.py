"""Column names from the rows above the data: one row, several, or none."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from manypaths.core.errors import InputError
from manypaths.core.text import counted
from manypaths.io import names
from manypaths.io.dates import looks_like_date
from manypaths.io.layout import Layout, misspelt_date, no_date
from manypaths.io.numbers import is_number

_UNIT = re.compile(r"[(\[]?(:?-*:?|%|pct|percent|[$€£]|USD|EUR|GBP|float\d*|units?)[)\]]?", re.IGNORECASE)
_PERCENT = re.compile(r"(.*[^\d\s] ?|)(%|\(%\)|\[%\])|(.*[ _(])?percent\)?", re.IGNORECASE)


@dataclass
class Header:
    """A name for each column, empty where it has none."""

    labels: list[str]
    params: list[dict[str, Any]] | None = None
    says_percent: set[int] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


def read_header(layout: Layout) -> Header:
    """Keep the header rows that tell the columns apart; the rest are titles, groups or units."""
    width, key = len(layout.types), layout.key
    values = [column for column, kind in enumerate(layout.types) if kind != "empty" and column != key] or [0]
    rows = [row for row in (_aligned(cells, layout) for cells in layout.above) if row is not None]
    if rows and key is not None and misspelt_date(rows[-1][key]) and any(is_number(rows[-1][c]) for c in values):
        raise no_date(layout.lines[0] - 1, rows[-1][key])
    filled = [row for row in rows if not all(_UNIT.fullmatch(row[column]) for column in values)]
    full = [row for row in filled if sum(bool(row[column]) for column in values) > 0.6 * len(values)]
    levels = _levels(filled, full, values, key)
    if not (levels or layout.detached) and layout.above and _names_too_few(layout.above[-1], width):
        raise InputError(
            f"The header has {counted(len(layout.above[-1]), 'name')} but line {layout.lines[0]} has {width} cells. "
            "Name every column, and quote any value that contains the delimiter (or pass --decimal comma)."
        )
    undated = key is None or layout.types[key] != "date"
    if (
        undated
        and levels
        and len(values) > 2
        and sum(_is_date(levels[-1][c]) for c in values[:50]) > 0.9 * len(values[:50])
    ):
        raise InputError("The dates run across the columns. Transpose the table: periods down, series across.")
    if len(levels) < 2:
        header = Header(levels[0].copy() if levels else [""] * width)
    else:
        level_names = [row[key or 0] if key is not None else "" for row in levels]
        header = Header(*join_levels(list(zip(*levels, strict=True)), level_names))
        header.notes.append(f"Joined {len(levels)} header rows into the column names.")
    if key is not None and (len(levels) > 1 or not names.is_named(header.labels[key], names.DATE)):
        # pandas puts the name of the index on a row of its own.
        alone = [row[key] for row in rows if row[key] and not any(row[column] for column in values)]
        header.labels[key] = alone[-1] if alone and rows[-1] not in filled else "" if levels[1:] else header.labels[key]
    header.says_percent = {column for row in rows for column in values if _PERCENT.fullmatch(row[column][-40:])}
    if not levels:
        header.notes.append("There is no header, so the columns are numbered.")
    if skipped := layout.skipped + len(layout.above) - len(levels):
        header.notes.append(f"Left out {counted(skipped, 'row')} of titles or units above the data.")
    return header


def join_levels(
    columns: Sequence[tuple[Any, ...]], level_names: Sequence[Any]
) -> tuple[list[str], list[dict[str, Any]] | None]:
    """One label for each column of a header with several levels. Named levels are parameters."""
    if not all(level_names) or len(set(level_names)) < len(level_names):
        return [" ".join(str(part) for part in parts if part != "") for parts in columns], None
    from manypaths.core.trials import label_of  # loads numba, which `inspect` can do without

    params = [dict(zip(map(str, level_names), map(typed, parts), strict=True)) for parts in columns]
    return [label_of(each) for each in params], params


def typed(value: Any) -> Any:
    """A parameter written as text, as the number or truth value that it spells."""
    if not isinstance(value, str):
        return value.item() if hasattr(value, "item") else value
    if re.fullmatch(r"[+-]?[0-9]{1,18}", value):
        return int(value)
    if re.fullmatch(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,2})?", value[:100]) and len(value) <= 100:
        return float(value)
    return {"true": True, "false": False}.get(value.lower(), value)


def distinct(labels: Sequence[str]) -> list[str]:
    """Number the labels that are empty or repeated."""
    result: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for position, label in enumerate(labels, 1):
        name = base = label or f"column {position}"
        while name in result:
            seen[base] += 1
            name = f"{base} ({seen[base] + 1})"
        result[name] = None
    return list(result)


def _aligned(cells: list[str], layout: Layout) -> list[str] | None:
    """A row cut or padded to the width of the table, unless it is too short to be a header."""
    width = len(layout.types)
    if cells[0].startswith("```") or (cells[0].startswith("#") and ":" in cells[0]):
        return None
    cells = [re.sub(r"^# +(?=\S)", "", cells[0]), *cells[1:]]
    if width == 1:
        return [" ".join(cells).strip()]
    if len(cells) == width - 1 and layout.key == 0 and layout.types[-1] != "empty" and not layout.detached:
        # R leaves its column of row names out of the header.
        return None if names.is_named(cells[0], names.DATE) or (width == 2 and " " in cells[0]) else ["", *cells]
    if len(cells) < width and set(layout.types[len(cells) :]) != {"empty"}:
        return None
    return (cells + [""] * width)[:width]


def _levels(filled: list[list[str]], full: list[list[str]], values: list[int], key: int | None) -> list[list[str]]:
    def spellings(rows: list[list[str]]) -> int:
        return len({tuple(row[column] for row in rows) for column in values})

    for row in reversed(full):
        dated = key is None or names.is_named(row[key], names.DATE)
        if dated and spellings([row]) == len(values) and not any(is_number(row[c]) for c in values[:50]):
            return [row]
    levels = [row for row in full if spellings([row]) > 1] or full[-1:]
    if spellings(levels) < len(values):
        # A spreadsheet writes a group's name once, over its first column.
        groups = [row for row in filled if row not in full and row[values[0]] and any(row[c] for c in values[1:])]
        levels = [row for row in filled if row in levels or row in groups]
    if len(levels) > 1:
        return [*(_carried(row, values[0]) for row in levels[:-1]), levels[-1]]
    return levels or [row for row in filled[-1:] if sum(map(bool, row)) > 1]


def _carried(row: list[str], start: int) -> list[str]:
    carried = row.copy()
    for column in range(start + 1, len(row)):
        carried[column] = row[column] or carried[column - 1]
    return carried


def _names_too_few(cells: list[str], width: int) -> bool:
    """Whether a short row just above the data is a header, rather than a title."""
    return (
        len(cells) < width and not cells[0].startswith(("#", "`", "sep=")) and (len(cells) > 1 or " " not in cells[0])
    )


def _is_date(label: str) -> bool:
    return looks_like_date(label) or re.fullmatch(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?", label) is not None
