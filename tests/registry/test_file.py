import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_strategies

from manypaths import InputError, Registry
from manypaths.registry import database
from manypaths.registry.encoding import pack_document, unpack_document
from registry import drills
from registry.sweeps import count, judge, noise, result

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


def execute(path, *statements):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for statement in statements:
            db.execute(statement)


@forks
def test_eight_processes_recording_at_once_lose_nothing(registry):
    assert drills.record_at_once(registry, writers=8, each=2) == [0] * 8
    runs = registry.describe("shared")["runs"]
    assert sorted(registry.document(run["id"])["tag"] for run in runs) == list(range(16))
    assert [run["known_trials"] for run in runs] == [drills.WIDTH * number for number in range(1, 17)]
    assert count(registry, "loop") == 16
    assert registry.stage("shared").stage == "research"


def test_threads_may_share_one_registry(registry):
    frame = noise(trials=24)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda n: registry.log("s", {"n": n}, frame[n]), [*frame, *frame]))
    assert count(registry) == 24


@forks
def test_a_killed_writer_leaves_whole_runs_only(registry):
    first = (drills.record(registry, 999_999), 999_999)
    acknowledged, inside = drills.kill_while_recording(registry, kills=12)
    assert inside > 0
    drills.assert_whole(registry, [first, *acknowledged])


@forks
@pytest.mark.parametrize("room", [-400_000, 0, 5_000, 200_000])
def test_a_full_disk_loses_only_the_run_that_did_not_fit(registry, room):
    import resource

    acknowledged = [(drills.record(registry, seed), seed) for seed in range(2)]

    def overflow():
        resource.setrlimit(resource.RLIMIT_FSIZE, (registry.path.stat().st_size + room,) * 2)
        with pytest.raises(InputError, match="disk is full"):
            drills.record(registry, 2)

    assert drills.exit_code(drills.in_child(overflow)) == 0
    assert len(registry.overview()) == 2
    drills.assert_whole(registry, [*acknowledged, (drills.record(registry, 3), 3)])


def overwrite(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def another_database(path):
    path.unlink()
    execute(path, "CREATE TABLE run (x)", "PRAGMA user_version = 1")


def another_database_with_a_log(path):
    source = path.with_name("source.db")
    with closing(sqlite3.connect(source, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE x (y); INSERT INTO x VALUES (1)")
        shutil.copy(source, path)
        shutil.copy(f"{source}-wal", f"{path}-wal")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda path: execute(path, "PRAGMA user_version = 99"), "newer manypaths"),
        (another_database, "not a manypaths registry"),
        (another_database_with_a_log, "not a manypaths registry"),
        (lambda path: path.write_text("date,close\n" * 50), "not a manypaths registry"),
        (lambda path: path.write_text("\n"), "not a manypaths registry"),
        (lambda path: os.truncate(path, path.stat().st_size // 2), "damaged"),
        (lambda path: overwrite(path, 4096, b"\xff" * 40_000), "damaged"),
        (lambda path: execute(path, "DROP TABLE trial"), "damaged"),
    ],
)
def test_a_newer_foreign_or_corrupt_file_is_explained_and_left_untouched(registry, spoil, words):
    judge(registry, noise())
    spoil(registry.path)
    before = registry.path.read_bytes()
    for use in (registry.overview, lambda: drills.record(registry, 1), lambda: registry.log("s", {"n": 1}, None)):
        with pytest.raises(InputError, match=words):
            use()
        assert registry.path.read_bytes() == before


def test_damage_anywhere_in_the_file_stops_a_record(registry):
    judge(registry, noise(periods=3000), name="other")
    pages = registry.path.stat().st_size // 4096
    overwrite(registry.path, (pages // 2) * 4096, b"\xff" * 4096 * 8)
    with pytest.raises(InputError, match="damaged"):
        drills.record(registry, 1)


@pytest.mark.parametrize(
    "stored",
    [noise()[10].to_numpy()[:4].tobytes(), noise().index[:4].as_unit("us").asi8.tobytes(), b"json.npy", b"1.25"],
)
def test_a_changed_byte_never_becomes_a_wrong_number(registry, stored):
    judge(registry, noise())
    content = registry.path.read_bytes()
    place = content.index(stored) + (50 if stored == b"json.npy" else 1)
    overwrite(registry.path, place, bytes([content[place] ^ 1]))
    with pytest.raises(InputError, match="checksum"):
        registry.trials("s"), registry.document(1)


def test_rows_cannot_be_changed_or_deleted(registry):
    judge(registry, noise())
    for statement in ("DELETE FROM trial", "UPDATE run SET facts = '{}'"):
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            execute(registry.path, statement)


def test_a_file_held_by_another_program_is_explained(registry, monkeypatch):
    judge(registry, noise())
    monkeypatch.setattr(database, "PATIENCE_SECONDS", 0)
    with closing(sqlite3.connect(registry.path, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        with pytest.raises(InputError, match="Another program"):
            registry.stage("s")


def test_paths(tmp_path):
    odd = Registry(tmp_path / "a ?#%20é" / "r.db")
    odd.log("s", {"n": 1}, None)
    assert os.listdir(odd.path.parent) == ["r.db"]
    (tmp_path / "empty.db").touch()
    assert Registry(tmp_path / "empty.db").overview() == []
    for path in (tmp_path, odd.path / "inside.db"):
        with pytest.raises(InputError, match=r"not a file|Check its folder"):
            Registry(path).log("s", {"n": 1}, None)


dtypes = st.sampled_from(["f8", "f4", ">f8", "i8", "i1", "?", "M8[us]", "M8[D]", "U3"])
arrays = dtypes.flatmap(lambda dtype: numpy_strategies.arrays(dtype, st.sampled_from([(), (0,), (3,), (2, 2)])))
scalars = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
keys = st.sampled_from(["json", "arrays", "document", "0", "", "a.b"])
documents = st.recursive(scalars | arrays, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=8)


def assert_identical(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, np.ndarray):
        assert (found.dtype, found.shape, found.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())
    elif isinstance(expected, dict):
        assert_identical([list(item) for item in found.items()], [list(item) for item in expected.items()])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_identical(*pair)
    else:
        assert repr(found) == repr(expected)


@given(st.dictionaries(keys, documents))
def test_any_document_comes_back_identical(document):
    assert_identical(unpack_document(pack_document(document)), document)


def test_an_array_that_would_need_pickle_is_refused(registry):
    with pytest.raises(InputError, match="cannot be stored"):
        registry.record("s", command="audit", document=result(x=np.array([None])), seed=0, policy=None)
