"""Small sweeps and results to record."""

import numpy as np
import pandas as pd

from manypaths.core.result import LINKS
from manypaths.core.trials import Trials


def noise(periods=300, trials=8, seed=0, start="2020-01-01"):
    values = np.random.default_rng(seed).normal(0, 0.01, (periods, trials))
    columns = pd.Index(range(10, 10 + trials), name="lookback")
    return pd.DataFrame(values, index=pd.bdate_range(start, periods=periods), columns=columns)


def result(verdict="pass", trials=8, links=None, **fields):
    """`links` maps a link to its status; the rest pass, except paper."""
    document = {
        "verdict": verdict,
        "winner": "10",
        "sharpe": 1.25,
        "trials": trials,
        "pbo": {"value": 0.25, "logits": np.linspace(-1, 3, 5)},
        "select": "winner",
        "hurdle": "cash",
        "hurdle_stated": True,
        "reasons": ["A reason."],
        "failed_rules": ["PBO"] if verdict == "fail" else [],
    }
    if links is not None:
        statuses = dict.fromkeys(LINKS, "pass") | {"paper": "not_run"} | links
        document["links"] = {link: {"status": status} for link, status in statuses.items()}
    return document | fields


def judge(registry, data, name="s", verdict="pass", links=None, fields=None, **terms):
    """Pool and record, as a command does; returns the pool."""
    trials = data if isinstance(data, Trials) else Trials(data, periods_per_year=252)
    pool = registry.pool(name, trials, source_hash=terms.get("source_hash"), extra_trials=terms.get("extra_trials", 0))
    document = result(verdict, pool.count, links) | (fields or {})
    command = "audit" if links is None else "run"
    terms = {"seed": 0, "policy": None, "pool": pool} | terms
    registry.record(name, command=command, document=document, trials=trials, **terms)
    return pool


def count(registry, name="s"):
    return registry.describe(name)["trials"]
