import contextlib
import io
import json
import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from manypaths.cli.main import main

settings.register_profile("quick", deadline=None, derandomize=True, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture
def real_data():
    """A folder of vendor files that may not be redistributed; tests that need it skip without it."""
    folder = os.environ.get("MANYPATHS_REAL_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("MANYPATHS_REAL_DATA does not name a folder")
    return Path(folder).resolve()


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda name: pytest.fail(f"{name} is not strict JSON"))


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run the command in this process, inside an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["manypaths", *map(str, arguments)])
        out, err = io.StringIO(), io.StringIO()
        with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err), pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code or 0, out.getvalue(), err.getvalue())

    return run
