"""Ordinary ways of writing a table give the numbers of the clean one."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

from manypaths import InputError, read_market, read_trials
from manypaths.io.numbers import number
from manypaths.io.read import read_frame


def text(frame, **options):
    return frame.to_csv(**{"float_format": "%.6f"} | options)


def inserted(frame, position, *rows):
    lines = text(frame).splitlines()
    return "\n".join([*lines[:position], *rows, *lines[position:]])


FORMS = {
    "clean": text,
    "tabs": lambda f: text(f, sep="\t"),
    "pipes": lambda f: text(f, sep="|"),
    "spaces": lambda f: text(f, sep=" ").replace(" ", "   "),
    "decimal comma": lambda f: text(f, sep=";", decimal=","),
    "quoted decimal comma": lambda f: text(f, decimal=","),
    "a decimal mark for each column": lambda f: text(f.assign(a=f["a"].map("{:.6f}".format)), sep=";", decimal=","),
    "labels with semicolons": lambda f: text(f.assign(run="fast=1;slow=2")),
    "all quoted": lambda f: text(f, quoting=1),
    "windows": lambda f: "\ufeff" + text(f, lineterminator="\r\n"),
    "old mac": lambda f: text(f, lineterminator="\r"),
    "utf-16": lambda f: text(f, sep="\t").encode("utf-16"),
    "padded": lambda f: text(f).replace(",", " , "),
    "trailing delimiter": lambda f: text(f).replace("\n", ",\n"),
    "trailing delimiter below the header": lambda f: text(f).replace("\n", ",\n").replace("c,", "c"),
    "leading empty column": lambda f: re.sub(r"(?m)^(?=.)", ",", text(f)),
    "percent signs": lambda f: f.map("{:.4%}".format).to_csv(),
    "spaced percent": lambda f: f.map(lambda x: f"{x * 100:.4f}\u00a0%".replace(".", ",")).to_csv(sep=";"),
    "brackets": lambda f: re.sub(r",-([\d.]+)", r",(\1)", text(f)),
    "typographic minus": lambda f: text(f).replace(",-", ",\u2212"),
    "exponents": lambda f: text(f, float_format="%.6E"),
    "title": lambda f: "My sweep, final\n\n" + text(f),
    "title with no gap": lambda f: "Sweep results,,,\n" + text(f),
    "dated title": lambda f: "2024-05-01,,,\nExported,2024-05-01,,\nRows,120,,\n" + text(f),
    "comments": lambda f: '# Source: "desk\n# Exported: 2024-05-01\n' + text(f),
    "sep line": lambda f: "sep=;\n" + text(f, sep=";"),
    "group row": lambda f: "Details,Values,,\n" + text(f),
    "units row": lambda f: inserted(f, 1, ",-,-,-"),
    "footer": lambda f: text(f) + "Total,0.5,0.1,0.2\n\nCopyright 2024\n",
    "unlabelled total": lambda f: text(f) + ",0.5,0.1,0.2\n",
    "empty rows": lambda f: inserted(f, 40, "", ",,,", "  "),
    "repeated header": lambda f: inserted(f, 60, "date,a,b,c"),
    "page break": lambda f: inserted(f, 60, "", "Page 2", "date,a,b,c"),
    "second table": lambda f: text(f) + "\nGross of costs\n" + text(f * 2),
    "newest first": lambda f: text(f[::-1]),
    "shuffled": lambda f: text(f.sample(frac=1, random_state=0)),
    "dates last": lambda f: text(f.assign(day=f.index), index=False),
    "row numbers": lambda f: text(f.reset_index()),
    "row names as R writes them": lambda f: text(f, index_label=False),
    "remarks": lambda f: text(f.assign(remark="two\nlines, quoted")),
    "year month day": lambda f: text(f.assign(year=f.index.year, month=f.index.month, day=f.index.day), index=False),
    "offsets": lambda f: text(f.tz_localize("America/New_York")),
    "offsets east": lambda f: text(f.tz_localize("Asia/Tokyo")),
    "closing time": lambda f: text(f.set_axis(f.index + pd.Timedelta(hours=16))),
    "serial numbers": lambda f: text(f.set_axis((f.index - pd.Timestamp("1899-12-30")).days)),
    "unix seconds": lambda f: text(f.set_axis(f.index.astype("int64") // 10**6)),
    "unix milliseconds": lambda f: text(f.set_axis(f.index.astype("int64").rename(None) // 10**3)),
    "gzip": lambda f: gzip.compress(text(f).encode()),
    "bzip2": lambda f: bz2.compress(text(f).encode()),
    "xz": lambda f: lzma.compress(text(f).encode()),
    "parquet": lambda f: f.to_parquet(),
    "parquet with a zone": lambda f: f.tz_localize("Europe/Paris").to_parquet(),
    "parquet with text dates": lambda f: f.set_axis(f.index.strftime("%d/%m/%Y")).reset_index().to_parquet(),
}
SPELLINGS = [
    *("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%m/%d/%y", "%d.%m.%y"),
    *("%d %b %Y", "%d-%b-%y", "%b %d, %Y", "%A, %B %d, %Y", "%d%b%Y", "%Y-%b-%d", "%Y年%m月%d日"),
    *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.000 UTC", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d %H%M%S"),
]


@pytest.mark.parametrize("form", FORMS)
def test_form(form, sweep, write, same):
    same(read_trials(write(FORMS[form](sweep))), sweep)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_date_spelling(spelling, sweep, write, same):
    same(read_trials(write(sweep, date_format=spelling)), sweep)


@pytest.mark.parametrize("spelling", ["%Y-%m", "%Y%m", "%b %Y", "%b-%y", "%m/%Y", "%YM%m", "%d/%m/%Y", "%m/%d/%Y"])
def test_first_of_each_month(spelling, sweep, write, same):
    monthly = sweep.set_axis(pd.date_range("1995-01-01", periods=120, freq="MS"))
    trials = read_trials(write(monthly, date_format=spelling))
    same(trials, monthly)
    assert trials.periods_per_year == 12


@pytest.mark.parametrize(("period", "per_year"), [("W", 52), ("M", 12), ("Q", 4), ("Y", 1)])
def test_periods_as_pandas_writes_them(period, per_year, sweep, write):
    periods = pd.period_range("1901-01-07", periods=120, freq=period)
    trials = read_trials(write(sweep.set_axis(periods)))
    assert trials.periods_per_year == per_year and trials.dates.to_period(period).equals(periods)


def test_day_or_month_first_is_refused_when_nothing_settles_it(sweep, write, same):
    year = sweep[:12].set_axis(pd.date_range("2020-01-01", periods=12, freq="MS"))
    file = write(year, date_format="%d/%m/%Y")
    with pytest.raises(InputError, match="--date-order"):
        read_trials(file)
    same(read_trials(file, date_order="dmy"), year)
    assert read_trials(file, date_order="mdy").dates[-1] == pd.Timestamp("2020-01-12")


def test_a_declared_order_that_does_not_fit_is_refused(sweep, write):
    with pytest.raises(InputError, match="'13/01/2021' is not a date when read month first"):
        read_trials(write(sweep, date_format="%d/%m/%Y"), date_order="mdy")


def test_dates_half_converted_by_a_spreadsheet_are_refused(sweep, write):
    mangled = [day.strftime("%Y-%d-%m" if day.day <= 12 else "%d/%m/%Y") for day in sweep.index]
    with pytest.raises(InputError, match="spelt in two ways"):
        read_trials(write(sweep.set_axis(mangled)))


def test_the_hour_that_repeats_in_autumn_is_kept(sweep, write):
    hours = pd.date_range("2021-11-05", periods=120, freq="h", tz="America/New_York")
    trials = read_trials(write(sweep.set_axis(hours)))
    assert list(trials.dates) == list(hours.tz_convert(None))


@pytest.mark.parametrize("clock", ["%H:%M", "%H%M%S"])
def test_time_in_its_own_column(clock, sweep, write, same):
    hourly = sweep.set_axis(pd.date_range("2021-03-01", periods=120, freq="h"))
    apart = hourly.assign(Date=hourly.index.strftime("%Y.%m.%d"), Time=hourly.index.strftime(clock))
    same(read_trials(write(apart[["Date", "Time", "a", "b", "c"]], index=False)), hourly)


@pytest.mark.parametrize(
    ("cell", "mark", "value"),
    [
        ("1,234.5", "point", 1234.5),
        ("1.234,5", "comma", 1234.5),
        ("1\u202f234,5", "comma", 1234.5),
        ("1'234.50", "point", 1234.5),
        ("12,34,567.8", "point", 1234567.8),
        ("-$1,200", "point", -1200),
        ("$(3.50)", "point", -3.5),
        ("(1.5%)", "point", -0.015),
        ("3,50 €", "comma", 3.5),
        ("3.5-", "point", -3.5),
        ("125.97K", "point", 125_970),
        ("0,123", "point", None),
        ("1.5", "comma", None),
        ("10_20", "point", None),
        ("--1", "point", None),
        ("(1", "point", None),
    ],
)
def test_number(cell, mark, value):
    assert number(cell, mark) == value


@pytest.mark.parametrize(("mark", "first"), [("point", 1801), ("comma", 1.801)])
def test_a_mark_that_could_be_either_needs_the_option(mark, first, sweep, write):
    file = write(pd.Series([f"1,{801 + i}" for i in range(120)], sweep.index, name="gold"), sep=";")
    with pytest.raises(InputError, match="--decimal"):
        read_market(file)
    assert read_market(file, decimal=mark).values[0] == first


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_accented_names(encoding, sweep, write):
    named = sweep.set_axis(["Último", "Größe", "rentabilité"], axis=1)
    assert read_trials(write(text(named).encode(encoding))).labels == tuple(named)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2021-03-32,0.1,0.1,0.1", "'2021-03-32' is not a date"),
        ("someday,0.1,0.1,0.1", "Line 41 has numbers but 'someday'"),
        (",0.1,0.1,0.1", "values but no date"),
        ("2021-02-27,0.1,0.1", "Line 41 has 3 cells"),
        ("2021-02-27,0,1,0.1,0.1", "Line 41 has 5 cells"),
        ("2021-02-27,about 0.1,0.1,0.1", "Line 41 has 'about 0.1' in column 'a'"),
        ("2021-02-27,inf,0.1,0.1", "'a' has inf on 2021-02-27"),
        ('2021-02-27,"0.1,0.1,0.1', "quote opens on line 41"),
    ],
)
def test_a_faulty_row_is_named(row, message, sweep, write):
    with pytest.raises(InputError, match=message):
        read_trials(write(inserted(sweep, 40, row)))


@pytest.mark.parametrize("position", [1, 121])
def test_a_misspelt_date_at_either_end_is_not_taken_for_a_title_or_a_total(position, sweep, write):
    with pytest.raises(InputError, match=f"Line {position + 1} has numbers"):
        read_trials(write(inserted(sweep, position, "2021-0627,0.1,0.1,0.1")))


def test_unquoted_decimal_commas_are_not_taken_for_more_columns(sweep, write):
    with pytest.raises(InputError, match="quote any value"):
        read_trials(write(text(sweep).replace(".", ",")))


def test_a_wide_table(rng, sweep, write, same):
    wide = pd.DataFrame(rng.normal(0, 0.01, (120, 1200)).round(6), sweep.index).add_prefix("t")
    wide.iloc[:3, 700] = np.nan
    same(read_trials(write(wide)), wide[3:])
    with pytest.raises(InputError, match="Line 41 has 1,202 cells"):
        read_trials(write(inserted(wide, 40, "2021-02-27" + ",0.0100000" * 1201)))


def test_no_header(sweep, write, same):
    same(read_trials(write(sweep, header=False)), sweep, labels=False)


@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [False, ["a", "b", "c"], [0, 1, 2], [10, 20, 50], [0.5, 1.0, 1.5]])
def test_no_dates(header, index, sweep, write):
    file = write(sweep.reset_index(drop=True), header=header, index=index)
    np.testing.assert_array_equal(read_trials(file, periods_per_year=252).returns, sweep)
    with pytest.raises(InputError, match="periods_per_year"):
        read_trials(file)


def test_numpy(sweep, tmp_path, same):
    np.savetxt(tmp_path / "a.txt", sweep)
    np.save(tmp_path / "a.npy", sweep)
    np.savez(tmp_path / "a.npz", returns=sweep, dates=sweep.index.to_numpy())
    for name in ("a.txt", "a.npy"):
        np.testing.assert_array_equal(read_trials(tmp_path / name, periods_per_year=252).returns, sweep)
    same(read_trials(tmp_path / "a.npz"), sweep, labels=False)


def test_files_from_polars(sweep, tmp_path, same):
    frame = pl.from_pandas(sweep.reset_index()).with_columns(pl.col("date").cast(pl.Date))
    frame.write_parquet(tmp_path / "a.parquet")
    sweep.to_feather(tmp_path / "a.feather")
    for name in ("a.parquet", "a.feather"):
        same(read_trials(tmp_path / name), sweep)


def test_workbook(sweep, tmp_path, same):
    file = tmp_path / "book.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"name": ["Sharpe"], "value": [1.2]}).to_excel(book, sheet_name="Summary")
        sweep.to_excel(book, sheet_name="Net", startrow=3, startcol=1)
    same(read_trials(file), sweep)
    with pd.ExcelWriter(file, mode="a") as book:
        (2 * sweep).to_excel(book, sheet_name="Gross")
    with pytest.raises(InputError, match=r"--sheet.*'Net', 'Gross'"):
        read_trials(file)
    same(read_trials(file, sheet="gross"), 2 * sweep)


def test_archive(sweep, tmp_path, same):
    with zipfile.ZipFile(tmp_path / "two.zip", "w") as archive:
        archive.writestr("net.csv", text(sweep))
        archive.writestr("gross.csv", text(2 * sweep))
    with pytest.raises(InputError, match="--sheet"):
        read_trials(tmp_path / "two.zip")
    same(read_trials(tmp_path / "two.zip", sheet="net"), sweep)


def test_standard_input(sweep, monkeypatch, same):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(text(sweep).encode()))))
    same(read_trials("-"), sweep)


def test_a_frame_keeps_text_and_repeated_dates(write):
    file = write("when;regime;size\n15.01.2024;bull;1,5\n14.01.2024;2;\n14.01.2024;bear;3\n")
    frame, notes = read_frame(file)
    assert frame.index.day.tolist() == [14, 14, 15]
    assert frame["regime"].tolist() == ["bear", "2", "bull"]
    np.testing.assert_array_equal(frame["size"], [3, np.nan, 1.5])
    assert any("Sorted" in note for note in notes)


def test_a_frame_of_labels_alone(sweep, write):
    labels = pd.Series(np.where(sweep["a"] > 0, "up", "down"), sweep.index, name="regime")
    assert read_frame(write(labels))[0]["regime"].to_dict() == labels.to_dict()
    assert read_frame(write(labels, index=False))[0]["regime"].tolist() == labels.tolist()
