"""A file written by the first release. It is never made again: every later release must open it as it is."""

import gzip
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from manypaths import Registry, Trials
from manypaths.core.trials import FailedTrial
from manypaths.registry import data_hash
from registry.sweeps import count, judge

GRID = [{"fast": 5, "band": (1, 2.5)}, {"fast": 10, "band": None}]
RETURNS = pd.DataFrame((np.arange(24).reshape(12, 2) * 7 % 11 - 5) / 256, pd.bdate_range("2020-01-01", periods=12))
FAILED = (FailedTrial("fast=0", {"fast": 0}, "ZeroDivisionError"),)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.db"
    path.write_bytes(gzip.decompress(Path(__file__).with_name("version_1.db.gz").read_bytes()))
    return Registry(path)


def test_everything_in_it_is_read(old):
    before = old.path.read_bytes()
    gold = old.describe("gold")
    assert (gold["trials"], gold["extra_trials"], gold["stage"], gold["cleared_by"]) == (3, 4, "live candidate", 2)
    assert [(run["command"], run["verdict"]) for run in gold["runs"]] == [
        ("audit", "fail"),
        ("run", "pass"),
        ("paper", "pass"),
    ]
    terms = old.terms("gold")
    assert (terms.seed, terms.policy, len(terms.changes)) == (7, {"max_pbo": 0.4}, 2)
    trials = old.trials("gold")
    np.testing.assert_array_equal(trials.returns, RETURNS)
    assert trials.dates.equals(RETURNS.index)
    assert (list(trials.params), trials.failed) == (GRID, FAILED)
    fingerprint = data_hash(RETURNS, RETURNS.index)
    assert old.configurations("gold", source_hash="code", data_hash=fingerprint) == [*GRID, {"fast": 0}]
    assert old.document(2)["pbo"]["logits"].tolist() == [-1, 0, 1, 2, 3]
    loop = old.trials("loop")
    assert (loop.returns.ravel().tolist(), loop.kind, loop.dates, len(loop.failed)) == ([5, -3, 2], "pnl", None, 1)
    assert old.path.read_bytes() == before


def test_its_trials_are_still_recognised_and_it_can_be_added_to(old):
    judge(old, Trials(RETURNS, params=GRID).edited(failed=FAILED), name="gold", source_hash="code")
    old.log("loop", {"n": 1}, [5, -3, 2], periods_per_year=12, kind="pnl")
    old.log("loop", {"n": 2}, None)
    old.log("loop", {"n": 3}, None)
    assert (count(old, "gold"), count(old, "loop"), len(old.describe("gold")["runs"])) == (3, 3, 4)


def test_once_written_to_it_has_the_schema_of_a_new_file(old, registry):
    schemas = []
    for each in (old, registry):
        each.log("s", {"n": 1}, None)
        with closing(sqlite3.connect(each.path)) as db:
            schemas.append([*db.execute("SELECT sql FROM sqlite_master"), *db.execute("PRAGMA user_version")])
    assert schemas[0] == schemas[1]
