"""`manypaths simulate`: fit a generator, check it, and write its paths for another backtester."""

import inspect
import io
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from manypaths.cli import options, reading
from manypaths.cli.output import print_json
from manypaths.core.errors import InputError
from manypaths.core.text import printable

if TYPE_CHECKING:
    from manypaths.core.execution import Runner
    from manypaths.core.market import Market
    from manypaths.core.paths import PathSource

MODELS = {
    "ou": "OU",
    "gbm": "GBM",
    "random-walk": "RandomWalk",
    "garch": "GARCH",
    "markov": "MarkovChain",
    "hmm": "HMM",
    "bootstrap": "BlockBootstrap",
    "copula": "Copula",
}
_BYTES_PER_VALUE = {".parquet": 9, ".csv": 40}  # about, with the row's path, step and date
_BATCHES_PER_WRITE = 16
_MOST_WIDE = 100_000  # columns


def simulate(
    file: Annotated[Path, Argument(help="A file of closing prices, or of levels with --kind levels.")],
    model: Annotated[str, Option("--model", help=f"{', '.join(MODELS)}, or auto for the best fit.")] = "auto",
    out: Annotated[Path, Option("--out", "--output", "-o", help="A .parquet or .csv file.")] = Path("paths.parquet"),
    paths: Annotated[int, Option("--paths", min=1, help="How many paths.")] = 1000,
    steps: Annotated[int | None, Option("--steps", min=2, help="Rows in a path.  [default: the history's]")] = None,
    wide: Annotated[bool, Option("--wide", help="Write a column for each path, not a row for each step.")] = False,
    settings: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="An option of the model's fit, such as shocks=t.")
    ] = None,
    horizon: Annotated[int | None, Option("--horizon", min=1, help="The strategy's look-back, in periods.")] = None,
    kind: Annotated[str | None, Option("--kind", help="prices (default), or levels for a spread.")] = None,
    minus: reading.Minus = None,
    hedge_ratio: Annotated[float, Option("--hedge-ratio", help="Units of --minus for each unit of FILE.")] = 1.0,
    column: options.Column = None,
    periods_per_year: options.PeriodsPerYear = None,
    date_order: reading.DateOrder = None,
    decimal: reading.Decimal = None,
    sheet: reading.Sheet = None,
    seed: options.Seed = None,
    workers: options.Workers = None,
    as_json: options.Json = False,
) -> None:
    """Fit a generator to a history, check it, and write synthetic paths."""
    from manypaths import models
    from manypaths.core.execution import Runner
    from manypaths.core.paths import PathSource, steps_for
    from manypaths.io.read import read_market
    from manypaths.models.checks import MIN_ROWS

    name, seed, runner = _model_name(model), seed or 0, Runner(workers=workers)
    _check_destination(out, [file, minus or file])
    how: dict[str, Any] = {"date_order": date_order, "decimal": decimal, "sheet": sheet, "minus": minus}
    market = read_market(
        file, kind=kind, columns=column, periods_per_year=periods_per_year, hedge_ratio=hedge_ratio, **how
    )
    ranking, report, notes = None, None, []
    if name is None:
        if settings:
            raise InputError("--set changes one model's fit, so name that model with --model.")
        ranking = models.suggest(market, horizon=horizon, seed=seed, workers=workers)
        fitted, report = ranking[0].model, ranking[0].report
    else:
        fit = getattr(models, name).fit
        fitted = fit(market, **_fit_options(fit, settings or [], horizon))
        if len(market) >= MIN_ROWS:
            report = models.check_fit(fitted, seed=seed, horizon=horizon, workers=workers)
    if report is None:
        notes.append(f"The fit was not checked: that takes {MIN_ROWS} rows.")
    elif not report.keeps_memory:
        notes.append("These paths lack the history's serial dependence, so they misjudge a rule that trades on it.")
    source = PathSource(fitted, paths, steps_for(fitted, steps), seed)
    if market.dates is not None and source.steps > len(market):
        notes.append("The paths are longer than the history, so they have steps but no dates.")
    _write(out, source, market, runner, wide)
    if as_json:
        written = {"file": str(out), "paths": paths, "steps": source.steps, "assets": source.assets, "seed": seed}
        ranked = [{"name": entry.name, "reason": entry.reason} for entry in ranking or ()]
        found = {"model": fitted.to_dict(), "fit": report and report.to_dict(), "ranking": ranked}
        print_json({**written, **found, "notes": [*fitted.notes, *notes]})
        return
    ending = [*notes, printable(f"Wrote {paths:,} paths of {source.steps:,} steps to {out} (seed {seed}).")]
    parts = [*(part.summary() for part in (ranking, fitted, report) if part is not None), "\n".join(ending)]
    print("\n".join(map(printable, "\n\n".join(parts).split("\n"))))


def _model_name(asked: str) -> str | None:
    """The class that a short name or a class name spells; None for auto."""
    spellings = {"auto": None, **MODELS, **{name: name for name in MODELS.values()}}
    for spelling, name in spellings.items():
        if "".join(filter(str.isalpha, spelling)).lower() == "".join(filter(str.isalnum, asked)).lower():
            return name
    raise InputError(f"There is no model {asked!r}. Use {', '.join(MODELS)} or auto.")


def _fit_options(fit: Any, settings: list[str], horizon: int | None) -> dict[str, Any]:
    known = list(inspect.signature(fit).parameters)[1:]
    chosen: dict[str, Any] = {"horizon": horizon} if "horizon" in known else {}
    for setting in settings:
        name, equals, value = (part.strip() for part in setting.partition("="))
        if not equals or name not in known:
            offer = f"NAME=VALUE, where NAME is {' or '.join(known)}" if known else "no options"
            raise InputError(f"Cannot use --set {setting!r}: this model takes {offer}.")
        chosen[name] = value
        with suppress(ValueError):
            chosen[name] = json.loads(value.lower())
    return chosen


def _check_destination(out: Path, sources: list[Path]) -> None:
    if out.suffix.lower() not in _BYTES_PER_VALUE or out.is_dir():
        raise InputError(f"--out must name a .parquet or .csv file, not {str(out)!r}.")
    if not out.parent.is_dir():
        raise InputError(f"The folder {str(out.parent)!r} does not exist. Create it, or choose another --out.")
    if out.exists() and any(source.exists() and out.samefile(source) for source in sources):
        raise InputError("--out is the history itself, which would be overwritten. Choose another name.")


def _write(out: Path, source: "PathSource", market: "Market", runner: "Runner", wide: bool) -> None:
    """The file appears whole or not at all."""
    from pyarrow import csv, parquet

    from manypaths.registry.export import write_csv

    suffix = out.suffix.lower()
    size = source.paths * source.steps * source.assets * _BYTES_PER_VALUE[suffix]
    if size > (free := shutil.disk_usage(out.parent).free):
        raise InputError(
            f"The paths need about {size / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f} GB free. "
            "Ask for fewer paths or steps."
        )
    tables = (_wide if wide else _long)(source, market, runner)
    first, partial = next(tables), out.with_name(f".manypaths-{os.getpid()}.partial")
    try:
        with partial.open("wb") as sink:
            if suffix == ".csv":
                write_csv([first.column_names], header := io.StringIO())
                sink.write(header.getvalue().encode())
                writer = csv.CSVWriter(sink, first.schema, write_options=csv.WriteOptions(include_header=False))
            else:
                repeating = [field.name for field in first.schema if field.type != "double"]
                writer = parquet.ParquetWriter(sink, first.schema, use_dictionary=repeating)
            with writer:
                for table in chain([first], tables):
                    writer.write_table(table)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def _long(source: "PathSource", market: "Market", runner: "Runner") -> Iterator[Any]:
    """Columns path, step, date and one for each asset, a few batches at a time."""
    import numpy as np
    import pyarrow as pa

    clock, names = _clock(source, market), _asset_names(market)
    for first in source.batches[::_BATCHES_PER_WRITE]:
        drawn = np.concatenate(runner.map(source.draw, source.batches[first : first + _BATCHES_PER_WRITE]))
        columns = {"path": np.repeat(source.rows(first).start + np.arange(len(drawn)), source.steps)}
        columns |= {name: np.tile(ticks, len(drawn)) for name, ticks in clock.items()}
        yield pa.table(columns | dict(zip(names, drawn.reshape(-1, source.assets).T, strict=True)))


def _wide(source: "PathSource", market: "Market", runner: "Runner") -> Iterator[Any]:
    """The date (else the step), then a column for each path and asset."""
    import pyarrow as pa

    from manypaths.models.simulation import draw_all

    if source.paths * source.assets > _MOST_WIDE:
        raise InputError(f"--wide writes at most {_MOST_WIDE:,} columns. Ask for fewer paths, or leave it out.")
    drawn = draw_all(source, runner).reshape(source.paths, source.steps, source.assets)
    columns = dict([_clock(source, market).popitem()])
    for asset, name in enumerate(_asset_names(market) if source.assets > 1 else ["path"]):
        columns |= {f"{name}_{path}": values for path, values in enumerate(drawn[:, :, asset])}
    yield pa.table(columns)


def _clock(source: "PathSource", market: "Market") -> dict[str, Any]:
    import numpy as np

    clock: dict[str, Any] = {"step": np.arange(source.steps)}
    if market.dates is not None and source.steps <= len(market):
        dates = market.dates[: source.steps].to_numpy()
        days, seconds = (dates.astype(f"datetime64[{unit}]") for unit in "Ds")
        clock["date"] = next(ticks for ticks in (days, seconds, dates) if (ticks == dates).all())
    return clock


def _asset_names(market: "Market") -> list[str]:
    taken = ["path", "step", "date"]
    for label in market.names:
        name = str(label)
        while name in taken:
            name += "_"
        taken.append(name)
    return taken[3:]
