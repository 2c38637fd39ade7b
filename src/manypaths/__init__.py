"""Is a backtest luck, what Sharpe should you expect live, and what breaks it?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `--help` and the registry never pay for numba or pandas.
_HOMES = {
    "core.errors": ["InputError", "LookAheadError", "ModelMismatch"],
    "core.market": ["Market"],
    "core.trials": ["Trials"],
    "stats.pbo": ["pbo"],
    "io.read": ["read_market", "read_trials"],
}
_MODULES = {"models": "models", "strategies": "backtest.strategies"}
_HOME_OF = {name: home for home, names in _HOMES.items() for name in names}

__all__ = sorted([*_HOME_OF, *_MODULES])


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _HOME_OF:
        return getattr(import_module(f"{__name__}.{_HOME_OF[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
