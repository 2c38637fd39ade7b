"""Limits, files that are not tables, and the promise that bad input gives an InputError and nothing else."""

import contextlib
import gzip
import io
import pickle
import subprocess
import sys
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from manypaths import InputError, read_market, read_trials
from manypaths.io import source
from manypaths.io.inspection import inspect_files
from manypaths.io.read import read_frame, read_returns
from manypaths.io.sheet import Spelling

reusing_files = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(source.MAX_BYTES + 1)
    with pytest.raises(InputError, match="limit of 4 GiB"):
        read_trials(tmp_path / "huge.csv")


def test_a_file_that_unpacks_without_end_is_refused_in_little_memory(write):
    file = write(gzip.compress(b"0,0\n" * 2**22) * 64)  # 1 GiB
    tracemalloc.start()
    with pytest.raises(InputError, match="200 times its size"):
        read_trials(file)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * source.SMALL_BYTES


def test_archives_and_shapes_have_limits_too(sweep, write, tmp_path, monkeypatch):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", "0,0\n" * 500_000)
    monkeypatch.setattr(source, "SMALL_BYTES", 1000)
    monkeypatch.setattr(source, "MAX_CELLS", 300)
    for file in (tmp_path / "a.zip", write(sweep), write(sweep.to_parquet(), "a.parquet")):
        with pytest.raises(InputError, match="limit"):
            read_trials(file)


def test_a_large_packed_file_within_the_limits_is_read_whole(sweep, write, monkeypatch, same):
    monkeypatch.setattr(source, "SMALL_BYTES", 1000)
    same(read_trials(write(gzip.compress(sweep.to_csv().encode()))), sweep)


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = 1, 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="XFD1048576"):
        read_trials(tmp_path / "a.xlsx")


def test_pickles_are_never_opened(sweep, write, tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]))
    for file in (write(pickle.dumps(sweep)), tmp_path / "objects.npy"):
        with pytest.raises(InputError, match="pickle"):
            read_trials(file)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"date,a,b\n", "no rows"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not text"),
        (b"<!DOCTYPE html><p>Sign in", "web page"),
        (b"PAR1 and no more", "Parquet"),
        (b"PK\x03\x04 and no more", "zip"),
        (gzip.compress(b"date,a\n" * 99, mtime=0)[:-9], "compressed"),
    ],
)
def test_what_is_not_a_table_is_named(content, cause, write):
    with pytest.raises(InputError, match=f"data.csv.*{cause}"):
        read_trials(write(content))


def test_a_missing_file_and_a_bad_option(sweep, write, tmp_path):
    with pytest.raises(InputError, match="cannot be opened"):
        read_trials(tmp_path / "absent.csv")
    for option in ("kind", "date_order", "decimal", "capital", "periods_per_year"):
        with pytest.raises(InputError, match=option):
            read_trials(write(sweep), **{option: "nonsense"})


def read_every_way(file):
    """Whatever comes back is finite; whatever is raised is an InputError."""
    with contextlib.suppress(InputError):
        assert np.isfinite(read_trials(file, periods_per_year=252).returns).all()
    with contextlib.suppress(InputError):
        assert np.isfinite(read_market(file, kind="levels").values).all()
    with contextlib.suppress(InputError):
        assert np.isfinite(read_returns(file, kind="equity")[0]).all()
    with contextlib.suppress(InputError):
        assert len(read_frame(file)[0])
    with contextlib.suppress(InputError):
        assert inspect_files([file], None, None, None, Spelling())["rows"]


CELLS = st.sampled_from(
    [
        *("", " ", ".", "NA", "0", "1", "-1", "0.01", "1,5", "1.234", "5%", "1e308", "inf", "-99.99", "20240131", '"'),
        *("2024-01-31", "2024-01-31 25:00", "01/02/03", "31 Jan 2024", "9999-12-31", "12:30", "1700000000", "45000"),
        *("date", "time", "year", "month", "close", "open", "high", "low", "pnl", "trial", "type", "Exit long"),
        *("Trade #", "exit time", "equity", "#", "é", "\x1f"),
    ]
)
SEEDS = [
    "date,a,b\n" + "".join(f"2024-01-{day},0.0{day % 7},-0.0{day % 5}\n" for day in range(10, 18)),
    "date,trial,pnl\n" + "".join(f"2024-01-{day},{name},{day % 7 - 3}\n" for day in range(10, 15) for name in "ab"),
    "Trade #,type,exit time,pnl\n" + "".join(f"{day},buy,2024-01-{day} 10:00,{day % 7}\n" for day in range(10, 16)),
    "".join(f"202401{day},{day}.1,{day + 1}.5,{day - 1},{day + 1}\n" for day in range(10, 18)),
    "a,b\n" + "".join(f"0.0{day % 7},-0.0{day % 5}\n" for day in range(8)),
]


@reusing_files
@given(st.sampled_from(SEEDS), st.lists(st.tuples(st.integers(0, 10), st.integers(0, 5), CELLS), max_size=6))
def test_damaged_tables(write, seed, edits):
    rows = [line.split(",") for line in seed.splitlines()]
    for row, column, cell in edits:
        rows[row % len(rows)][column : column + 1] = [cell]
    read_every_way(write("\n".join(map(",".join, rows))))


@reusing_files
@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), max_size=7), st.sampled_from(",;\t"))
def test_arbitrary_cells(write, rows, delimiter):
    read_every_way(write("\n".join(map(delimiter.join, rows))))


@settings(reusing_files, max_examples=60)
@given(st.sampled_from(["to_parquet", "to_excel", "to_pickle", "to_json"]), st.integers(0, 5000), st.binary(max_size=9))
def test_damaged_bytes(write, writer, position, junk):
    held = io.BytesIO()
    getattr(pd.read_csv(io.StringIO(SEEDS[0])), writer)(held)
    data = held.getvalue()
    position %= len(data)
    read_every_way(write(data[:position] + junk + data[position + len(junk) :]))


@settings(reusing_files, max_examples=60)
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(20, 60), st.integers(1, 5)),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", ",,"]),
    spelling=st.sampled_from(["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%Y%m%d", "%d %b %Y"]),
    title=st.sampled_from(["", "Sweep 7 results\n", "Run, 3\n\n"]),
    footer=st.sampled_from(["", "\nSource: desk\n"]),
    header=st.booleans(),
    step=st.sampled_from([1, -1]),
)
def test_forms_combine(write, same, seed, shape, marks, spelling, title, footer, header, step):
    days = pd.bdate_range(pd.Timestamp("2019-01-01") + pd.Timedelta(days=seed), periods=shape[0])
    frame = pd.DataFrame(np.random.default_rng(seed).normal(0, 0.01, shape), days).add_prefix("t")
    body = frame[::step].to_csv(sep=marks[0], decimal=marks[1], date_format=spelling, header=header)
    same(read_trials(write(title + body + footer)), frame, labels=header)


def test_a_clean_file_loads_no_heavy_library(sweep, write):
    code = "import sys, manypaths as mp; mp.read_trials(sys.argv[1]); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code, write(sweep)], capture_output=True, text=True, check=True)
    heavy = {"python_calamine", "pyarrow.parquet", "optuna", "vectorbt", "backtesting", "statsmodels", "matplotlib"}
    assert not heavy & set(loaded.stdout.split())
