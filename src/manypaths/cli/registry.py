"""`manypaths registry`: what has been tried, and each verdict."""

import io
import json
import sys
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

from manypaths.cli import options
from manypaths.cli.output import print_json
from manypaths.core.errors import InputError, one_of
from manypaths.core.text import printable

app = typer.Typer(help="What has been tried, and each verdict.", no_args_is_help=True, rich_markup_mode=None)

_RECENT_RUNS = 20


@app.command("list")
def list_(registry: options.Registry = options.DEFAULT_REGISTRY, as_json: options.Json = False) -> None:
    """Every strategy, with its trial count and stage."""
    from manypaths.registry import Registry

    store = Registry(registry)
    strategies = store.overview()
    if as_json:
        print_json({"strategies": strategies})
    elif not strategies:
        _say(f"Nothing is recorded in {store.path}. `manypaths run` and `manypaths audit --name` record there.")
    else:
        _table(strategies, ["name", "stage", "trials", "runs", "last_verdict", "last_run"])


@app.command()
def show(
    name: Annotated[str, typer.Argument(help="The strategy.")],
    run: Annotated[int | None, typer.Option(metavar="ID", help="Only this run.  [default for --html: latest]")] = None,
    html: options.Html = None,
    registry: options.Registry = options.DEFAULT_REGISTRY,
    as_json: options.Json = False,
) -> None:
    """A strategy's trial count, stage and runs; --html draws a stored report again."""
    from manypaths.registry import Registry

    store = Registry(registry)
    strategy = store.describe(name)
    if run is not None:
        strategy["runs"] = [found for found in strategy["runs"] if found["id"] == run]
        if not strategy["runs"]:
            raise InputError(f"{name!r} has no run {run}. Leave out --run to list its runs.")
    if html is not None:
        if not strategy["runs"]:
            raise InputError(f"{name!r} has logged trials but no run, so there is no report. Run or audit it first.")
        _refuse_overwrite(html, store.path)
        import_module("manypaths.report.views").page(store.document(strategy["runs"][-1]["id"]), html)
    if as_json:
        print_json(strategy)
        return
    _describe(strategy)
    if html is not None:
        _say(f"Wrote the report of run {strategy['runs'][-1]['id']} to {html}.")


@app.command()
def export(
    name: Annotated[str | None, typer.Argument(help="One strategy.  [default: all]")] = None,
    form: Annotated[
        str | None, typer.Option("--format", metavar="json|csv", help="[default: by the file's ending, else json]")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="runs|trials", help="What a CSV holds.  [default: runs]")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", metavar="PATH", help="[default: stdout]")] = None,
    registry: options.Registry = options.DEFAULT_REGISTRY,
    as_json: options.Json = False,
) -> None:
    """Runs and trials as JSON, or as CSV that is safe to open in a spreadsheet."""
    from manypaths.registry import Registry
    from manypaths.registry import export as contents

    implied = "csv" if table or (out and out.suffix.lower() == ".csv") else "json"
    form = one_of("--format", form or ("json" if as_json else implied), ("json", "csv"))
    if (form == "json" and table) or (form == "csv" and as_json):
        raise InputError("JSON holds everything and a CSV holds one --table. Ask for one or the other.")
    store = Registry(registry)
    name = None if name is None else store.describe(name)["name"]
    text = io.StringIO()
    if form == "json":
        print(json.dumps(contents.as_json(store.path, name), allow_nan=False), file=text)
    else:
        rows = contents.as_table(store.path, name, one_of("--table", table or "runs", contents.TABLES))
        contents.write_csv(rows, text)
    if out is None:
        _write(text.getvalue())
    else:
        _refuse_overwrite(out, store.path)
        # Excel needs the byte-order mark to read UTF-8.
        out.write_text(text.getvalue(), encoding="utf-8-sig" if form == "csv" else "utf-8")


def _refuse_overwrite(target: Path, registry: Path) -> None:
    if target.resolve() == registry or (target.exists() and registry.exists() and target.samefile(registry)):
        raise InputError(f"{target} is the registry itself. Write to another file.")


def _describe(strategy: dict[str, Any]) -> None:
    extra = f", and {strategy['extra_trials']:,} declared" if strategy["extra_trials"] else ""
    _say(f"{strategy['name']}: {strategy['stage']}", strategy["reason"])
    _say(f"Distinct trials: {strategy['trials']:,}{extra}", *strategy["changes"])
    if strategy["same_data"]:
        _say(f"Also searched on the same data: {', '.join(strategy['same_data'])}")
    if runs := strategy["runs"]:
        _say("")
        _table(runs[-_RECENT_RUNS:], ["id", "time", "command", "verdict", "trials", "sharpe", "pbo", "seed", "winner"])
        if len(runs) > _RECENT_RUNS:
            _say(f"The last {_RECENT_RUNS} of {len(runs):,} runs; --json has them all.")
        links = ", ".join(f"{link} {status}" for link, status in runs[-1]["links"].items())
        _say("", f"Run {runs[-1]['id']}: {links or runs[-1]['verdict']}", *runs[-1]["reasons"])


def _table(records: list[dict[str, Any]], columns: list[str]) -> None:
    def cell(value: Any) -> str:
        return "-" if value is None else f"{value:.2f}" if isinstance(value, float) else str(value)

    rows = [[column.replace("_", " ") for column in columns], *([cell(r[c]) for c in columns] for r in records)]
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    _say(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))


def _say(*lines: str) -> None:
    _write("".join(f"{printable(line)}\n" for line in lines))


def _write(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
