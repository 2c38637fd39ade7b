"""The `manypaths` command. Modules here import the library inside their functions, to keep `--help` instant."""

import atexit
import gc
import sys
import traceback

import typer

from manypaths import __version__
from manypaths.cli import audit, inspect, registry, simulate, study
from manypaths.cli.output import EXIT_BAD_INPUT, EXIT_FAULT, EXIT_INTERRUPTED
from manypaths.core.errors import InputError

app = typer.Typer(
    help="Is a backtest luck, what Sharpe should you expect live, and what breaks it?\n\n"
    "Exit codes: 0 pass or done, 1 fail, 2 bad input, 3 inconclusive, 70 a fault in manypaths.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (study.demo, audit.audit, study.run, study.init, simulate.simulate, study.paper, inspect.inspect):
    app.command()(command)
app.add_typer(registry.app, name="registry")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"manypaths {__version__}")
        raise typer.Exit


@app.callback()
def _top(
    version: bool = typer.Option(False, "--version", callback=_show_version, is_eager=True, help="Show the version."),
) -> None:
    """Options that come before the command."""


def main() -> None:
    """Run the command, and turn every error into a message and an exit code."""
    # Searching the imported libraries for garbage, on the way in and out, is a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    try:
        app()
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    except MemoryError:
        print("Error: this machine ran out of memory. Use fewer trials, periods or paths.", file=sys.stderr)
        sys.exit(EXIT_BAD_INPUT)
    except KeyboardInterrupt:
        sys.exit(EXIT_INTERRUPTED)
    except Exception:
        traceback.print_exc()
        print("This is a fault in manypaths, not in your input. Please report it.", file=sys.stderr)
        sys.exit(EXIT_FAULT)
