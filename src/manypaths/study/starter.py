"""A commented study file and a strategy to start from."""

import json
import os
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

from manypaths.core.errors import InputError
from manypaths.io.read import read_market
from manypaths.study.demo import example_prices

_DATA_ENDINGS = (".csv", ".tsv", ".parquet", ".xlsx")


def write_starter(folder: Path, prices: Path | None, minus: Path | None, **market: Any) -> list[Path]:
    """Write the files and return them. Without `prices`: the folder's one data file, or else example prices."""
    study, rules, written = folder / "study.toml", folder / "rules.py", []
    for path in (study, rules):
        if path.exists():
            raise InputError(
                f"{path} already exists, and is left as it is. Move it, or pass --dir with another folder."
            )
    folder.mkdir(parents=True, exist_ok=True)
    if prices is None:
        found = sorted(path for path in folder.iterdir() if path.suffix.lower() in _DATA_ENDINGS)
        if len(found) > 1:
            raise InputError(f"There are several data files here. Name the prices: manypaths init {found[0]}")
        prices = found[0] if found else folder / "example-prices.csv"
        if not found:
            example_prices().to_csv(prices)
            written.append(prices)
    market = {key: value for key, value in market.items() if value is not None}
    history = read_market(
        prices, minus=minus, **{"columns" if key == "column" else key: value for key, value in market.items()}
    )
    if history.periods_per_year is None:
        raise InputError(f"{prices} has no dates to show how many periods make a year. Pass --periods-per-year.")
    legs = {"file": prices, "minus": minus}
    market = {key: Path(os.path.relpath(path, folder)).as_posix() for key, path in legs.items() if path} | market
    step = max(1, min(10, len(history) // 100))
    values = {
        "name": json.dumps(f"{prices.stem}-momentum", ensure_ascii=False),
        "market": "\n".join(f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in market.items()),
        "cost": "cost_bps = 5" if history.kind == "prices" else f"cost_per_unit = {0.05 * history.moves().std():.2g}",
        "lookback": f"{{ from = {2 * step}, to = {25 * step}, step = {step} }}",
    }
    for path in (study, rules):
        template = files(__package__).joinpath(f"{path.name}.template").read_text("utf-8")
        path.write_text(Template(template).substitute(values), "utf-8")
    return [*written, study, rules]
