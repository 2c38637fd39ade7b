"""What the numbers are, which columns are series, and the rule for blanks."""

import numpy as np
import pandas as pd
import pytest

from manypaths import InputError, read_market, read_trials
from manypaths.io.read import read_returns


def noted(notes, words):
    return any(words in note for note in notes)


@pytest.fixture
def grid(sweep):
    return sweep.set_axis(pd.MultiIndex.from_tuples([(5, 50), (5, 99), (9, 50)], names=["fast", "slow"]), axis=1)


GRID_PARAMS = ({"fast": 5, "slow": 50}, {"fast": 5, "slow": 99}, {"fast": 9, "slow": 50})


@pytest.mark.parametrize("start", [0.01, 1, 100, 1e6])
def test_equity_curves_are_never_scored_as_returns(start, sweep, write, same):
    file = write(start * (1 + sweep).cumprod())
    with pytest.raises(InputError, match="--kind equity"):
        read_trials(file)
    same(read_trials(file, kind="equity"), sweep[1:], atol=1e-12)


@pytest.mark.parametrize("kind", ["returns", "percent", "pnl"])
def test_nor_when_they_are_declared_to_be_something_else(kind, sweep, write):
    with pytest.raises(InputError, match="--kind equity"):
        read_trials(write((1 + sweep).cumprod()), kind=kind)


def test_one_equity_curve_among_returns_is_refused(sweep, write):
    with pytest.raises(InputError, match="'d' look like prices"):
        read_trials(write(sweep.assign(d=(1 + sweep["a"]).cumprod())))


def test_a_position_beside_returns_does_not_win_the_sweep(sweep, write):
    with pytest.raises(InputError, match="'held' look like"):
        read_trials(write(sweep.assign(held=(sweep["a"] > 0) * 1)))


def test_a_record_is_one_trial_whatever_stands_beside_it(sweep, write, same):
    record = sweep[["a"]].set_axis(["return"], axis=1)
    same(read_trials(write(record.assign(position=1.0, benchmark=sweep["b"], lookback=20))), record)
    with pytest.raises(InputError, match="'score' look like"):
        read_trials(write(record.assign(score=sweep["b"].abs())))


def test_round_first_prices_are_not_a_header(sweep, write):
    prices = ([100, 50] * (1 + sweep[["a", "b"]]).cumprod()).to_csv(index=False, header=False)
    assert read_market(write("100,50\n" + prices)).values[0].tolist() == [100, 50]


def test_a_running_total(sweep, write, same):
    file = write((1000 * sweep).cumsum())
    with pytest.raises(InputError, match="--kind levels"):
        read_trials(file)
    with pytest.raises(InputError, match="--kind levels"):
        read_trials(write(sweep.cumsum(), "cumulative.csv"), kind="returns")
    trials = read_trials(file, kind="levels")
    same(trials, 1000 * sweep[1:], atol=1e-9)
    assert trials.kind == "pnl"


def test_a_cash_rate_can_be_declared(sweep, write):
    rate = pd.Series(np.linspace(0.1, 0.4, 120), sweep.index, name="RF")
    np.testing.assert_allclose(read_returns(write(rate), kind="percent")[0], rate / 100)


def test_growth_factors_are_neither_prices_nor_returns(sweep, write):
    with pytest.raises(InputError, match="subtract 1"):
        read_returns(write(1 + sweep["a"]))


def test_percent_is_found_and_stated(sweep, write, same):
    trials = read_trials(write(100 * sweep))
    same(trials, sweep, atol=1e-15)
    assert noted(trials.notes, "percent returns, because")


def test_percent_signs_are_not_divided_twice(sweep, write, same):
    same(read_trials(write(sweep.map("{:.4%}".format)), kind="percent"), sweep)


def test_quiet_percent_returns_are_found_by_their_header(sweep, write):
    series, _ = read_returns(write((10 * sweep["a"]).rename("Return (%)")))
    np.testing.assert_allclose(series, sweep["a"] / 10)


def test_profit_stays_money_until_there_is_capital(sweep, write, same):
    profit = (1e5 * sweep).round(2)
    assert read_trials(write(profit)).kind == "pnl"
    account = 1e5 + profit.cumsum()
    same(read_trials(write(profit), capital=1e5), account / account.shift(fill_value=1e5) - 1, atol=1e-12)
    with pytest.raises(InputError, match="lost all its capital"):
        read_trials(write(profit), capital=100)


def test_size_does_not_decide_between_prices_and_returns(write):
    def column(*values):
        return write("date,x\n" + "".join(f"2024-0{i + 1}-28,{value}\n" for i, value in enumerate(values)))

    series, notes = read_returns(column(0.85, 0.86, 0.84))
    np.testing.assert_allclose(series, [0.86 / 0.85 - 1, 0.84 / 0.86 - 1])
    assert noted(notes, "for prices, because")
    assert noted(read_returns(column(0.1, -0.2, 1.5))[1], "--kind overrides")
    assert read_returns(column(0.1, -0.2, 1.5), kind="returns")[0].tolist() == [0.1, -0.2, 1.5]


def test_a_blank_price_is_neither_a_total_loss_nor_a_flat_day(write):
    series, notes = read_returns(write("date,close\n2024-01-15,49\n2024-01-16,50\n2024-01-17,\n2024-01-18,51\n"))
    np.testing.assert_allclose(series, [1 / 49, 0.02])
    assert noted(notes, "Removed 1 row")


@pytest.mark.parametrize("blank", ["", ".", "NA", "#N/A", "#DIV/0!", "-", "null", "-99.99", "-999"])
def test_late_starts_and_gaps_cut_rows_for_every_trial(blank, sweep, write, same):
    holed = sweep.copy()
    holed.iloc[:20, 1] = holed.iloc[50, 2] = np.nan
    trials = read_trials(write(holed, na_rep=blank))
    same(trials, holed.dropna())
    assert noted(trials.notes, "20 rows at the start") and noted(trials.notes, "1 row in the middle")


def test_a_real_loss_that_resembles_a_code_is_kept(sweep, write):
    profit = (1e4 * sweep).round(2)
    profit.iloc[7, 0] = -99.99
    assert read_trials(write(profit)).returns[7, 0] == -99.99


@pytest.mark.parametrize("rows", [slice(None), slice(100), slice(30, None), slice(1, -1, 2)])
def test_a_mostly_blank_trial_is_set_aside_and_still_counts(rows, sweep, write, same):
    holed = sweep.copy()
    holed.iloc[rows, 1] = np.nan
    trials = read_trials(write(holed))
    same(trials, sweep[["a", "c"]])
    assert [trial.label for trial in trials.failed] == ["b"]


def test_blanks_for_idle_days_are_refused_not_zeroed(sweep, write):
    with pytest.raises(InputError, match="write 0 there"):
        read_trials(write(sweep.where(sweep.abs() > 0.007)))


def test_a_gap_in_an_equity_curve_loses_no_profit(sweep, write):
    curves = (1 + sweep).cumprod()
    curves.iloc[50, 0] = np.nan
    trials = read_trials(write(curves), kind="equity")
    np.testing.assert_allclose((1 + trials.returns).prod(axis=0), (1 + sweep[1:]).prod())


def test_repeated_dates(sweep, write, same):
    same(read_trials(write(pd.concat([sweep, sweep[-50:]]))), sweep)
    disputed = read_trials(write(pd.concat([sweep, 2 * sweep[10:11]])))
    same(disputed, sweep.drop(sweep.index[10]))
    assert noted(disputed.notes, "disagree")
    with pytest.raises(InputError, match="appear more than once"):
        read_trials(write(pd.concat([sweep, 2 * sweep])))


def test_a_hole_in_the_calendar_is_noted(sweep, write):
    assert noted(read_trials(write(sweep.drop(sweep.index[30:60]))).notes, "longest is 45 days")


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%Y%m%d"])
def test_dates_across_the_columns_are_refused(spelling, sweep, write):
    with pytest.raises(InputError, match="Transpose"):
        read_trials(write(sweep.set_axis(sweep.index.strftime(spelling)).T), periods_per_year=252)


def test_series_with_dates_of_their_own_are_refused(sweep, write):
    paired = sweep.assign(later=sweep.index + pd.Timedelta(days=7))[["a", "later", "b"]]
    with pytest.raises(InputError, match="dates of its own"):
        read_trials(write(paired))


@pytest.mark.parametrize("order", [["date", "trial"], ["trial", "date"]])
@pytest.mark.parametrize("parquet", [False, True])
def test_long_table(order, parquet, sweep, write, same):
    long = sweep.melt(var_name="trial", ignore_index=False).reset_index().sort_values(order)
    file = write(long.to_parquet(index=False) if parquet else long.to_csv(index=False))
    same(read_trials(file), sweep)
    same(read_trials(file, columns=["b"]), sweep[["b"]])


def test_long_table_keyed_by_parameters(grid, sweep, write, same):
    long = grid.melt(value_name="return", ignore_index=False)
    trials = read_trials(write(long.assign(position=np.sign(long["return"]))))
    same(trials, sweep, labels=False)
    assert trials.params == GRID_PARAMS


def test_long_table_with_no_dates(sweep, write):
    long = sweep.reset_index(drop=True).melt(var_name="trial", ignore_index=False).rename_axis("step")
    for index in (True, False):
        np.testing.assert_array_equal(read_trials(write(long, index=index), periods_per_year=252).returns, sweep)


def test_long_table_with_two_values_needs_the_column(sweep, write, same):
    long = sweep.melt(var_name="trial", value_name="x", ignore_index=False)
    file = write(long.assign(y=2 * long["x"]))
    with pytest.raises(InputError, match="--column"):
        read_trials(file)
    same(read_trials(file, columns=["y"]), 2 * sweep)


def test_header_levels_are_parameters(grid, sweep, write, tmp_path, same):
    grid.to_excel(tmp_path / "grid.xlsx")
    flat = sweep.set_axis(["fast=5, slow=50", "fast=5, slow=99", "fast=9, slow=50"], axis=1)
    for file in (write(grid), write(grid.to_parquet(), "a.parquet"), tmp_path / "grid.xlsx", write(flat, "flat.csv")):
        trials = read_trials(file)
        same(trials, flat)
        assert trials.params == GRID_PARAMS


def test_parameters_by_name_count_trials_that_left_no_returns(sweep, write):
    table = write("trial;fast;stop\nc;3;0,5\nlost;4;1\na;1;0,1\nb;2;0,2\n", "params.csv")
    trials = read_trials(write(sweep), params=table)
    assert trials.params == ({"fast": 1, "stop": 0.1}, {"fast": 2, "stop": 0.2}, {"fast": 3, "stop": 0.5})
    assert [(trial.label, trial.params["fast"]) for trial in trials.failed] == [("lost", 4)]


def test_parameters_by_position(sweep, write):
    assert read_trials(write(sweep), params=write(pd.DataFrame(GRID_PARAMS), "params.csv")).params == GRID_PARAMS
    with pytest.raises(InputError, match="2 rows for 3 trials"):
        read_trials(write(sweep), params=write("fast\n1\n2\n", "params.csv"))
    with pytest.raises(InputError, match="no row for 'c'"):
        read_trials(write(sweep), params=write("name,fast\nb,1\na,2\nx,3\n", "params.csv"))


def test_one_file_for_each_trial(sweep, write, tmp_path, same):
    for name in sweep:
        curve = 1000 * (1 + sweep[name]).cumprod()
        write(pd.DataFrame({"Equity": curve, "Drawdown": curve / curve.cummax() - 1}), f"runs/{name}.csv")
    same(read_trials(tmp_path / "runs"), sweep[1:], atol=1e-12)
    same(read_trials(*sorted((tmp_path / "runs").iterdir())), sweep[1:], atol=1e-12)


def test_files_that_cannot_be_aligned_are_refused(sweep, write):
    daily = write(sweep["a"], "daily.csv")
    with pytest.raises(InputError, match="one frequency"):
        read_trials(daily, write(sweep["b"].resample("W-FRI").sum(), "weekly.csv"))
    with pytest.raises(InputError, match="'bare' has no dates"):
        read_trials(daily, write(sweep["b"], "bare.csv", index=False))


@pytest.mark.parametrize(
    "labels",
    [
        ["open", "close", "volume"],
        ["low", "close", "high"],
        ["low", "mid", "high"],
        ["high vol", "low vol", "close stop"],
        ["equity", "b", "c"],
    ],
)
def test_no_trial_is_lost_for_its_name(labels, sweep, write, same):
    named = sweep.set_axis(labels, axis=1)
    same(read_trials(write(named)), named)


def test_nor_is_an_equity_curve_lost_for_its_name(sweep, write):
    curves = (1 + sweep.assign(d=-sweep["a"])).cumprod()
    curves.columns = [f"source={source}, n={n}" for source in ("open", "close") for n in (5, 9)]
    assert read_trials(write(curves), kind="equity").labels == tuple(curves)


def test_long_profit_is_not_a_list_of_trades(sweep, write, same):
    profit = (1e4 * sweep).set_axis(pd.Index([1, 2, 3], name="size"), axis=1)
    same(read_trials(write(profit.melt(value_name="pnl", ignore_index=False))), profit, labels=False)


def test_dates_that_cannot_be_read_do_not_become_a_series(bars, write):
    with pytest.raises(InputError, match=r"like '2021\.01', cannot be read"):
        read_market(write(bars["Close"].set_axis(bars.index.strftime("%Y.%m"))))


BARS = {
    "named": lambda bars: bars.to_csv(),
    "reversed": lambda bars: bars.reset_index().iloc[:, ::-1].to_csv(index=False),
    "no header": lambda bars: bars.to_csv(header=False),
    "no header, newest first": lambda bars: bars[::-1].to_csv(header=False),
    "foreign": lambda bars: bars.iloc[:, [3, 0, 1, 2]].to_csv(header=["Último", "Apertura", "Máximo", "Mínimo"]),
    "price": lambda bars: bars.rename(columns={"Close": "Price"}).to_csv(),
    "prefixed": lambda bars: bars.add_prefix("GLD.").to_csv(),
    "adjusted": lambda bars: bars.assign(**{"Adj Close": bars["Close"], "Close": 2 * bars["Close"]}).to_csv(),
    "with volume alone": lambda bars: bars[["Close", "Volume"]].rename(columns={"Close": "gold"}).to_csv(),
    "with a ticker": lambda bars: bars.assign(symbol="GLD").to_csv(),
    "spaced thousands": lambda bars: (
        bars["Close"].map("{:,.2f}".format).str.translate({44: 0xA0, 46: 44}).to_csv(sep=";", header=False)
    ),
    "thousands": lambda bars: bars.map("{:,.2f}".format).to_csv(),
    "fault in an unused column": lambda bars: bars.to_csv().replace("2021-02-01,", "2021-02-01,about "),
    "three header rows": lambda bars: (
        "Price,Open,High,Low,Close,Volume\nTicker" + ",GLD" * 5 + "\nDate,,,,,\n" + bars.to_csv(header=False)
    ),
}


@pytest.mark.parametrize("form", BARS)
def test_the_close_of_bars(form, bars, write):
    market = read_market(write(BARS[form](bars)))
    np.testing.assert_array_equal(market.values, bars["Close"])
    assert list(market.dates) == list(bars.index)


def test_bars_with_no_close_are_refused(bars, write):
    file = write(bars.drop(columns="Close"))
    with pytest.raises(InputError, match="--column"):
        read_market(file)
    np.testing.assert_array_equal(read_market(file, columns=["open"]).values, bars["Open"])


def test_bars_of_several_assets(bars, write):
    panel = pd.concat({"GLD": bars, "SLV": bars / 2}, axis=1, names=["Ticker", "Price"])
    for table in (panel, panel.swaplevel(axis=1), panel.stack("Ticker")):
        market = read_market(write(table))
        assert market.names == ("GLD", "SLV")
        np.testing.assert_array_equal(market.values, np.c_[bars["Close"], bars["Close"] / 2])


def test_four_assets_are_not_bars(rng, sweep, write):
    prices = pd.DataFrame([400, 10, 50, 55] * np.exp(rng.normal(0, 0.01, (120, 4)).cumsum(axis=0)), sweep.index)
    assert read_market(write(prices)).assets == 4


def test_a_spread_uses_the_shared_dates(bars, write):
    other = (bars["Open"] / 2)[5:].rename("Close")
    market = read_market(write(bars), minus=write(other[::-1], "other.csv"), hedge_ratio=2)
    np.testing.assert_allclose(market.values, (bars["Close"] - bars["Open"])[5:], atol=1e-9)
    assert market.kind == "levels" and noted(market.notes, "Removed 5 rows")


def test_one_series_says_whether_it_is_money(bars, sweep, write):
    prices, _ = read_returns(write(bars))
    levels, _ = read_returns(write(bars), kind="levels")
    np.testing.assert_allclose(prices, bars["Close"].pct_change()[1:])
    np.testing.assert_allclose(levels, bars["Close"].diff()[1:])
    assert (prices.attrs["kind"], levels.attrs["kind"]) == ("returns", "pnl")
    with pytest.raises(InputError, match="several series"):
        read_returns(write(sweep))
