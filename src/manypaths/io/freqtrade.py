"""freqtrade's backtest results (JSON) and hyperopt results (one JSON object a line)."""

import json
import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from manypaths.core.errors import InputError
from manypaths.io.source import damaged
from manypaths.io.trades import Book

_SPACE = re.compile(r"\s*")


def read_freqtrade(text: str, notes: list[str]) -> list[Book]:
    """One book for each strategy of a backtest, or each epoch of a hyperopt run."""
    books: list[Book] = []
    with damaged("freqtrade result"):
        for document in _documents(text):
            if isinstance(document, dict) and isinstance(document.get("strategy"), dict):
                books += [_book(name, result, {}, notes) for name, result in document["strategy"].items()]
            elif isinstance(document, dict) and "results_metrics" in document:
                label = f"epoch {document.get('current_epoch', len(books) + 1)}"
                books.append(_book(label, document["results_metrics"], dict(document.get("params_dict", {})), notes))
            else:
                books = []
                break
    if not books:
        raise InputError("It is JSON, but not a freqtrade backtest or hyperopt result. Save a table as CSV or Parquet.")
    return books


def _documents(text: str) -> Iterator[Any]:
    """One at a time, because the trades of a long hyperopt run would fill memory as Python objects."""
    decoder, position = json.JSONDecoder(), 0
    while (position := _SPACE.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        document, position = decoder.raw_decode(text, position)
        yield document


def _book(label: str, result: dict[str, Any], params: dict[str, Any], notes: list[str]) -> Book:
    if lacking := [key for key in ("trades", "backtest_start", "backtest_end") if key not in result]:
        raise InputError(f"{label!r} has no {lacking[0]!r}. Run it again with a current freqtrade and --export trades.")
    closed = _moments([trade["close_date"] for trade in result["trades"]])
    profit = np.array([trade["profit_abs"] for trade in result["trades"]], float)
    span = _moments([result["backtest_start"], result["backtest_end"]]).append(closed)
    if span.hasnans or not (np.abs(profit) < 1e150).all():
        raise InputError(f"A trade of {label!r} has no closing date or no profit. Export the result again.")
    stated = float(result.get("profit_total_abs", profit.sum()))
    if not math.isclose(stated, profit.sum(), abs_tol=1e-6 * np.abs(profit).sum() + 1e-9):
        notes.append(f"The trades of {label!r} add up to {profit.sum():.8g}, but the file states {stated:.8g}.")
    capital = float(result.get("starting_balance") or 0)
    return Book(label, closed, profit, span.min(), span.max(), True, capital if 0 < capital < 1e150 else None, params)


def _moments(stamps: list[str]) -> pd.DatetimeIndex:
    return pd.to_datetime(stamps, utc=True, format="ISO8601").tz_localize(None).as_unit("us")
