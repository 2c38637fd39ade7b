"""Trade lists and freqtrade results become whole calendars."""

import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from manypaths import InputError, read_trials

# Entered on a Monday; closed on the Tuesday, twice on the Friday, and on the next Wednesday.
TRADES = pd.DataFrame(
    {
        "Entry time": pd.to_datetime(["2024-01-15 09:00", "2024-01-17 09:00", "2024-01-19 09:00", "2024-01-22 09:00"]),
        "Exit time": pd.to_datetime(["2024-01-16 10:00", "2024-01-19 08:00", "2024-01-19 15:00", "2024-01-24 11:00"]),
        "Profit": [100.0, -99.99, 30.0, 12.5],
    }
)
DAILY = [0, 100, 0, 0, -69.99, 0, 0, 12.5]


def two_rows_each():
    rows = [
        {"Trade #": number + 1, "Type": f"{side} long", "Date/Time": trade[f"{side} time"], "Signal": "x"}
        | {"Price USD": 50.5, "Net P&L USD": trade["Profit"], "Net P&L %": 0.1, "Cumulative P&L USD": total}
        for (number, trade), total in zip(TRADES.iterrows(), TRADES["Profit"].cumsum(), strict=True)
        for side in ("Exit", "Entry")
    ]
    return pd.DataFrame(rows)


STILL_OPEN = "5,Exit long,Open,Open,50.5,-7,0.1,35.51\n5,Entry long,2024-01-24 12:00:00,x,50.5,-7,0.1,35.51\n"
LISTS = {
    "generic": TRADES.to_csv(),
    "exit first": TRADES.iloc[:, ::-1].to_csv(index=False),
    "day first": TRADES.to_csv(index=False, date_format="%d/%m/%Y %H:%M", sep=";", decimal=","),
    "two rows each": two_rows_each().to_csv(index=False),
    "two rows each, newest first": two_rows_each()[::-1].to_csv(index=False),
    "two rows each, with no type": two_rows_each().drop(columns="Type").to_csv(index=False),
    "one still open": two_rows_each().to_csv(index=False) + STILL_OPEN,
    "statement": TRADES.assign(Profit=TRADES["Profit"] + 3, Commission=-2, Swap=-1).to_csv(index=False),
    "net of fees": TRADES.assign(Fees=2).to_csv(index=False),
    "deposit": TRADES.assign(Type="buy").to_csv(index=False) + "2024-01-18 00:00,2024-01-18 00:00,5000,balance\n",
    "parquet": TRADES.to_parquet(),
}


@pytest.mark.parametrize("form", LISTS)
def test_profit_is_booked_once_on_the_day_of_exit(form, write):
    trials = read_trials(write(LISTS[form]))
    np.testing.assert_allclose(trials.returns[:, 0], DAILY)
    assert list(trials.dates) == list(pd.bdate_range("2024-01-15", "2024-01-24"))
    assert (trials.kind, trials.periods_per_year) == ("pnl", 252)


@pytest.mark.parametrize("name", ["close_time", "date"])
def test_the_same_daily_profit_as_one_trade_or_ten(name, rng, write):
    days = pd.bdate_range("2024-01-01", periods=90)[::3]
    whole = pd.DataFrame({name: days, "pnl": 10 * rng.integers(-50, 60, 30)})
    split = whole.loc[whole.index.repeat(10)].assign(pnl=lambda frame: frame["pnl"] / 10)
    one, ten = (read_trials(write(frame, index=False)) for frame in (whole, split))
    np.testing.assert_array_equal(one.returns, ten.returns)
    assert one.periods == 88


def test_a_weekend_trade_makes_a_week_of_seven_days(write):
    later = TRADES.assign(**{"Exit time": TRADES["Exit time"] + pd.Timedelta(days=1)})
    trials = read_trials(write(later))
    assert (trials.periods, trials.periods_per_year) == (11, 365)


def test_lists_share_one_calendar(write):
    apart = read_trials(write(TRADES, "all.csv"), write(TRADES[1:], "late.csv"))
    together = read_trials(write(pd.concat([TRADES.assign(strategy="all"), TRADES[1:].assign(strategy="late")])))
    for trials in (apart, together):
        assert trials.labels == ("all", "late")
        np.testing.assert_allclose(trials.returns.T, [DAILY, [0, 0, *DAILY[2:]]])


def test_a_total_that_differs_from_the_files_own_is_noted(write):
    trials = read_trials(write(two_rows_each().drop(index=[2, 3]), index=False))
    assert any("not where 'Cumulative P&L USD' ends" in note for note in trials.notes)


def test_a_list_with_no_profit_is_refused(write):
    with pytest.raises(InputError, match="no one column of profit"):
        read_trials(write(TRADES.drop(columns="Profit").assign(entry_price=50.5, exit_price=51.5)))


def backtest(profits):
    trades = [{"close_date": f"2024-01-{day:02} 10:00:00+00:00", "profit_abs": profit} for day, profit in profits]
    span = {"backtest_start": "2024-01-01 06:00:00", "backtest_end": "2024-01-14 00:00:00"}
    return {"trades": trades, "starting_balance": 1000, "profit_total_abs": sum(p for _, p in profits)} | span


def test_freqtrade_backtest(write, tmp_path):
    result = json.dumps({"strategy": {"Trend": backtest([(3, 60), (3, 40), (9, -55)]), "Idle": backtest([])}}, indent=1)
    with zipfile.ZipFile(tmp_path / "result.zip", "w") as archive:
        archive.writestr("result_config.json", "{}")
        archive.writestr("result.json", result)
    expected = np.zeros((14, 2))
    expected[[2, 8], 0] = 0.1, -0.05
    for file in (write(result, "result.json"), tmp_path / "result.zip"):
        trials = read_trials(file)
        np.testing.assert_allclose(trials.returns, expected)
        assert (trials.labels, trials.kind, trials.periods_per_year) == (("Trend", "Idle"), "returns", 365)


def test_freqtrade_hyperopt_keeps_every_epoch_and_its_parameters(write):
    epochs = [
        {"current_epoch": epoch, "params_dict": {"rsi": 10 * epoch}, "results_metrics": backtest(profits)}
        for epoch, profits in ((1, []), (2, [(5, 20)]))
    ]
    trials = read_trials(write("\n".join(map(json.dumps, epochs)), "run.fthypt"))
    assert trials.params == ({"rsi": 10}, {"rsi": 20})
    np.testing.assert_allclose(trials.returns.sum(axis=0), [0, 0.02])


@pytest.mark.parametrize("text", ['{"a": 1}', '{"strategy": {"x": {"trades": []}}}', '{"strategy": {"x": 3}}', '[{"a"'])
def test_other_json_is_refused(text, write):
    with pytest.raises(InputError, match="freqtrade"):
        read_trials(write(text))
