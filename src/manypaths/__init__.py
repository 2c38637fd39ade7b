"""Is a backtest luck, what Sharpe should you expect live, and what breaks it?"""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `--help` and the registry never pay for numba or pandas.
_HOMES = {
    "backtest.protocol": ["strategy"],
    "backtest.search": ["search"],
    "core.errors": ["InputError", "LookAheadError", "ModelMismatch"],
    "core.market": ["Market"],
    "evaluate.audit": ["audit"],
    "evaluate.exits": ["optimal_exits"],
    "evaluate.gate": ["Policy"],
    "evaluate.paper": ["paper_check"],
    "evaluate.replay": ["replay"],
    "evaluate.stress": ["Scenario", "stress_test"],
    "evaluate.walkforward": ["cpcv", "walk_forward"],
    "evaluate.generators": ["compare_generators"],
    "evaluate.chain": ["validate"],
    "evaluate.fills": ["compare_fills"],
    "evaluate.synthetic": ["synthetic_backtest"],
    "core.trials": ["Trials"],
    "stats.expected": ["expected_sharpe"],
    "stats.haircut": ["haircuts"],
    "stats.luck": ["luck_test"],
    "stats.pbo": ["pbo"],
    "stats.sharpe": [
        "TrackRecord",
        "deflated_sharpe",
        "expected_max_sharpe",
        "min_backtest_years",
        "min_track_record_years",
        "probabilistic_sharpe",
    ],
    "io.engines": ["attach_returns", "from_backtesting", "from_optuna"],
    "io.read": ["read_market", "read_trials"],
    "registry": ["Registry"],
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
