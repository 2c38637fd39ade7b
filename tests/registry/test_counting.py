import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from manypaths import InputError, Registry, Trials
from manypaths.core.trials import FailedTrial
from manypaths.registry import data_hash
from registry.sweeps import count, judge, noise


def assert_same_matrix(pool, other):
    np.testing.assert_array_equal(pool.trials.returns, other.trials.returns)
    assert pool.trials.dates.equals(other.trials.dates)
    assert (pool.count, pool.extra_trials) == (other.count, other.extra_trials)


def test_a_first_sweep_comes_back_as_it_is_and_makes_no_file(registry):
    frame = noise()
    frame[30] = frame[11]
    trials = Trials(frame).edited(search="ours")
    pool = registry.pool("s", trials)
    pd.testing.assert_frame_equal(pool.trials.to_frame(), trials.to_frame())
    assert (pool.own.tolist(), pool.count, pool.notes, pool.trials.search) == (list(range(9)), 8, (), "ours")
    assert not registry.path.parent.exists()


def through_csv(frame, **options):
    return pd.read_csv(io.StringIO(frame.to_csv(**options)), index_col=0, parse_dates=True)


@pytest.mark.parametrize(
    "again",
    [
        lambda frame: frame,
        lambda frame: frame.iloc[:, ::-1].set_axis(list("abcdefgh"), axis=1),
        through_csv,
        lambda frame: through_csv(frame, float_format="%.6f"),
        lambda frame: frame.astype("float32"),
        lambda frame: frame.set_axis(frame.index + pd.Timedelta(hours=16)),
        lambda frame: frame.to_numpy(),
        lambda frame: Trials((1 + frame).cumprod(), kind="equity"),
        lambda frame: Trials(frame, periods_per_year=365),
    ],
    ids=["same", "renamed", "csv", "rounded", "float32", "at the close", "undated", "equity", "other year"],
)
def test_the_same_sweep_again_adds_nothing(registry, again):
    first = judge(registry, noise())
    second = judge(registry, again(noise()))
    assert count(registry) == second.count == 8
    np.testing.assert_array_equal(second.trials.returns, first.trials.returns)


def test_a_small_real_difference_is_a_new_trial(registry):
    judge(registry, noise())
    assert judge(registry, noise() - 1e-5).count == count(registry) == 16


def test_a_changed_last_row_is_a_new_trial(registry):
    judge(registry, noise())
    flattered = noise()[[12]]
    flattered.iloc[-1] = 0.2
    assert judge(registry, flattered).count == 9


@pytest.mark.parametrize(
    "rows",
    [slice(None), slice(20, None), slice(100, 180), slice(None, -1), np.arange(300) % 7 > 0, np.arange(300) % 2 > 0],
    ids=["all", "late start", "window", "early end", "dropped dates", "every other date"],
)
def test_the_winner_alone_is_judged_as_the_whole_search_was(registry, rows):
    full = judge(registry, noise())
    narrowed = judge(registry, noise()[[15]].iloc[rows])
    assert_same_matrix(narrowed, full)
    assert narrowed.own.tolist() == [5]
    assert narrowed.trials.labels == full.trials.labels
    assert narrowed.trials.params == full.trials.params
    assert any("put back" in note for note in narrowed.notes) == (len(noise().iloc[rows]) < 300)
    assert count(registry) == 8


@pytest.mark.parametrize("earlier", [slice(120, None), slice(None, 180), slice(30, 280)])
def test_a_winner_with_more_dates_cannot_leave_its_search_behind(registry, earlier):
    full = judge(registry, noise().iloc[earlier])
    for _ in range(2):
        narrowed = judge(registry, noise()[[15]])
        assert_same_matrix(narrowed, full)
        assert any("left out" in note for note in narrowed.notes)


def test_grown_data_is_the_same_trials_and_only_new_rows_are_stored(registry):
    frame = noise(periods=3000, trials=20)
    judge(registry, frame.iloc[100:2900])
    size = registry.path.stat().st_size
    grown = judge(registry, frame)
    assert (grown.count, grown.trials.periods, count(registry)) == (20, 3000, 20)
    assert registry.path.stat().st_size - size < 0.2 * frame.to_numpy().nbytes
    np.testing.assert_array_equal(registry.trials("s").returns, frame)


def test_an_entry_cost_or_unfinished_bar_at_the_edge_does_not_make_a_new_trial(registry):
    short = noise().iloc[20:280].copy()
    short.iloc[[0, -1]] -= 0.002
    judge(registry, short)
    for frame in (noise(), noise(), short):
        pool = judge(registry, frame)
        np.testing.assert_array_equal(pool.trials.returns, noise())
    assert count(registry) == 8


def test_a_wider_grid_with_a_longer_warm_up_adds_only_its_new_trials(registry):
    judge(registry, noise(trials=12).iloc[:, :8])
    wider = judge(registry, noise(trials=12).iloc[40:])
    assert (wider.count, wider.trials.periods, wider.cut_short) == (12, 260, False)


def test_new_trials_on_a_chosen_window_pay_for_the_window_too(registry):
    judge(registry, noise())
    picked = judge(registry, noise(seed=1, trials=1).iloc[100:200])
    assert (picked.trials.returns.shape, picked.extra_trials, picked.cut_short) == ((100, 9), 8, True)


def test_dropping_a_few_dates_while_adding_a_trial_is_noticed(registry):
    judge(registry, noise())
    frame = noise()[[15]].assign(other=noise(seed=1)[10])
    pool = judge(registry, frame.drop(frame[15].nsmallest(5).index))
    assert (pool.count, pool.cut_short) == (17, True)


def test_a_few_short_trials_do_not_cut_a_long_record_down(registry):
    judge(registry, noise(seed=1, trials=2).iloc[:170])
    pool = judge(registry, noise())
    assert (pool.trials.returns.shape, pool.extra_trials) == ((300, 8), 2)


def test_another_market_is_judged_jointly_with_distinct_labels(registry):
    judge(registry, noise())
    pool = judge(registry, noise(seed=1).iloc[np.arange(300) % 40 != 3])
    assert (pool.trials.returns.shape, pool.extra_trials) == ((292, 16), 0)
    assert pool.own.tolist() == list(range(8, 16))
    assert (pool.trials.labels[0], pool.trials.labels[8]) == ("10 (run 1)", 10)
    assert pool.trials.search is None


@pytest.mark.parametrize(
    "other",
    [
        noise(seed=1, start="2010-01-01"),
        noise(seed=1).iloc[::5],
        noise(seed=1, periods=299).to_numpy(),
        Trials(noise(seed=1) * 1e4, kind="pnl"),
    ],
    ids=["other years", "weekly", "undated", "pnl"],
)
def test_trials_that_do_not_line_up_count_as_extra(registry, other):
    judge(registry, noise())
    pool = judge(registry, other)
    assert (len(pool.trials.labels), pool.extra_trials, count(registry)) == (8, 8, 16)


@pytest.mark.parametrize(
    ("winner", "same_history"),
    [
        (noise()[15].to_numpy()[1:], True),
        (noise()[15].resample("W-FRI").sum(), True),
        (noise(periods=200, seed=1, start="2023-01-01")[15], False),
    ],
    ids=["undated and trimmed", "resampled", "fresh data"],
)
def test_a_winner_that_no_longer_lines_up_with_its_search_is_flagged(registry, winner, same_history):
    judge(registry, noise())
    pool = judge(registry, winner)
    assert (pool.count, pool.cut_short) == (9, same_history)


def test_edited_code_counts_again_even_when_its_returns_do_not_change(registry):
    judge(registry, noise(), source_hash="a")
    edited = judge(registry, noise(), source_hash="b")
    assert (edited.count, edited.own.tolist(), count(registry)) == (16, list(range(8)), 16)
    for source in ("a", "b", None):
        assert judge(registry, noise(), source_hash=source).count == count(registry) == 16


def test_trials_that_only_agree_on_a_window_still_count_apart(registry):
    frame = noise(trials=3)
    frame.iloc[30:, 1] = frame.iloc[30:, 0]
    judge(registry, frame)
    assert judge(registry, noise(seed=1, trials=1).iloc[40:]).count == 4


def test_sitting_out_the_same_dates_does_not_make_two_trials_one(registry):
    early, late = noise(trials=2), noise(trials=2, seed=1)
    early.iloc[100:, 0] = late.iloc[:200, 0] = 0
    judge(registry, early.iloc[:200])
    judge(registry, late.iloc[100:])
    assert count(registry) == 4


def test_failed_trials_count_once_for_each_version_of_the_code(registry):
    broken = Trials(noise()).edited(failed=(FailedTrial("lookback=0", {"lookback": 0}, "ZeroDivisionError"),))
    assert [judge(registry, broken, source_hash="a").count for _ in range(2)] == [9, 9]
    narrowed = judge(registry, noise()[[10]], source_hash="a")
    assert (narrowed.trials.failed, narrowed.count) == (broken.failed, 9)
    assert judge(registry, broken, source_hash="b").count == count(registry) == 18


def test_declared_trials_cannot_be_taken_back(registry):
    declared = [judge(registry, noise(), extra_trials=extra).extra_trials for extra in (50, 0, 20, 70, 0)]
    assert declared == [50, 50, 50, 70, 70]


def test_configurations_come_back_as_they_were_tried(registry):
    grid = [{"a": np.int64(1), "b": (1, 2.5)}, {"a": float("inf"), "b": {"x": [None, True]}}, {"a": 3, "b": len}]
    frame = noise(trials=3)
    frame[11] = frame[10]
    trials = Trials(frame, params=grid).edited(failed=(FailedTrial("x", {"a": "é", "b": 0}, "no"),))
    judge(registry, trials, source_hash="code", data_hash="gold")
    again = Trials(noise(trials=2, seed=1), params=[{"a": 9}, {"b": (1, 2.5), "a": 1}])
    judge(registry, again, source_hash="code", data_hash="gold")
    found = registry.configurations("s", source_hash="code", data_hash="gold")
    assert found == [grid[0], grid[1], {"a": "é", "b": 0}, {"a": 9}]
    assert registry.configurations("s", source_hash="code", data_hash="oil") == []
    assert registry.configurations("s", source_hash="edited", data_hash="gold") == []


def test_other_names_on_the_same_data_are_pointed_out(registry):
    frame = noise().assign(idle=0.0)
    fingerprint = data_hash(frame, frame.index)
    assert fingerprint == data_hash(frame.iloc[:, ::-1], frame.index) != data_hash(frame)
    judge(registry, frame, name="first", data_hash=fingerprint)
    judge(registry, noise(seed=1).assign(idle=0.0), name="unrelated", data_hash="other")
    assert registry.others_on_same_data("second", fingerprint) == ["first"]
    assert registry.others_on_same_data("first", fingerprint) == []
    assert registry.others_on_same_data("second", "narrowed", Trials(frame[[12, "idle"]])) == ["first"]


def test_returns_less_cash_are_refused(registry):
    with pytest.raises(InputError, match="before any cash rate"):
        registry.pool("s", Trials(noise()).less_cash(0.03))


excerpts = st.tuples(
    st.lists(st.integers(0, 11), min_size=1, max_size=6, unique=True),
    st.sampled_from([0, 5, 20, 60]),
    st.sampled_from([70, 100, 118, 120]),
    st.sampled_from([None, "a", "b"]),
)


@settings(max_examples=30)
@given(st.lists(excerpts, min_size=2, max_size=5))
def test_no_order_of_runs_loses_a_trial_or_changes_a_repeat(tmp_path_factory, steps):
    registry = Registry(tmp_path_factory.mktemp("any") / "registry.db")
    universe, tried = noise(periods=120, trials=12), set()
    for columns, start, stop, source in steps:
        frame = universe.iloc[start:stop, columns]
        pool = judge(registry, frame, source_hash=source)
        tried |= set(columns)
        recorded = count(registry)
        assert pool.count >= pool.covers == recorded >= len(tried)
        assert len(set(map(str, pool.trials.labels))) == len(pool.trials.labels)
        assert [pool.trials.labels[place] for place in pool.own] == frame.columns.tolist()
        np.testing.assert_array_equal(pool.trials.returns[:, pool.own], universe.loc[pool.trials.dates, frame.columns])
        assert_same_matrix(judge(registry, frame, source_hash=source), pool)
        assert count(registry) == recorded
