"""Find the strategy that a study names."""

import ast
import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from manypaths.backtest import strategies
from manypaths.backtest.protocol import Strategy, as_strategy
from manypaths.core.errors import InputError


def load_strategy(use: str, folder: Path) -> tuple[Strategy, str]:
    """The strategy, and a fingerprint of its code that ignores comments and layout."""
    file, colon, name = (part.strip() for part in use.rpartition(":"))
    if not colon:
        if name.lower() not in strategies.__all__:
            raise InputError(
                f"There is no built-in strategy {use!r}. Use one of {', '.join(strategies.__all__)}, or your own as "
                '"rules.py:my_rule".'
            )
        return getattr(strategies, name.lower()), name.lower()
    path = (folder / file).resolve()
    if path.suffix != ".py" or not path.is_file():
        raise InputError(f"There is no Python file {str(path)!r}. Its path is relative to the study file.")
    # Run from the source each time: cached bytecode can miss an edit made within the same second.
    module = ModuleType(f"_study_{path.stem}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        tree = ast.parse(path.read_bytes(), str(path))
        exec(compile(tree, str(path), "exec"), vars(module))
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        where = f" at line {lines[-1]}" if lines else ""
        raise InputError(f"{file} fails{where}: {type(error).__name__}: {error}") from None
    if not callable(getattr(module, name, None)):
        raise InputError(f"{file} has no function {name!r}. Check the name after the colon.")
    return as_strategy(getattr(module, name)), hashlib.sha256(f"{name} {ast.dump(tree)}".encode()).hexdigest()[:32]
