"""The tables of the report."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from manypaths import __version__
from manypaths.report import summary
from manypaths.report.blocks import Mark, Table
from manypaths.report.charts.paths import in_order
from manypaths.report.words import UNDEFINED, Document, amount, capital, number, p_value, percent, size

_CORRECTIONS = {
    "independent": "Independent tests",
    "bonferroni": "Bonferroni",
    "holm": "Holm",
    "benjamini_yekutieli": "Benjamini-Yekutieli",
}
_LONGEST_LIST = 8


def rules(audit: Document) -> Table:
    rows: list[list[str | Mark]] = [
        [capital(rule["name"]), _ruling(rule), rule["reason"]] for rule in summary.rules_of(audit)
    ]
    return Table("", "", (), rows, wide=True, prose=True)


def _ruling(rule: Document) -> Mark:
    if rule["binds"]:
        return Mark(rule["status"])
    return Mark("not_run", "does not apply" if rule["status"] == "not_run" else "not binding")


def figures(audit: Document) -> Table:
    compounds, record, blend = audit["kind"] == "returns", audit["dsr"]["record"], audit["blend"]
    rows = [
        ("Sharpe", number(audit["sharpe"])),
        ("Sharpe allowing for autocorrelation", number(audit["adjusted_sharpe"])),
        ("Compound return a year" if compounds else "P&L a year", size(audit["annual_return"], compounds)),
        ("Deepest drawdown", size(audit["max_drawdown"], compounds)),
        ("Skew; kurtosis (3 if normal)", f"{number(record['skew'])}; {number(record['raw_kurtosis'], 1)}"),
        ("Years needed to tell it from zero", number(audit["min_track_record_years"], 1)),
    ]
    if audit["trials"] > 1:
        survivors = len(audit["luck"]["survivors"])
        rows += [("Trials that pass the luck test", f"{survivors:,} of {audit['trials']:,}")]
    if blend["trials"] > 1 and audit["select"] != "blend":
        rows += [("Sharpe of the blend of all trials", f"{number(blend['sharpe'])} (audit: {blend['verdict']})")]
    return Table(
        f"The {audit['select']} in the backtest",
        "These describe the backtest, and flatter it: only the luck test allows for the search.",
        (),
        rows,
    )


def haircuts(cuts: Document) -> Table:
    rows = [
        (label, p_value(cuts[name]["p_value"]), number(cuts[name]["sharpe"]), percent(cuts[name]["haircut"]))
        for name, label in _CORRECTIONS.items()
    ]
    reading = (
        f"What corrections for {cuts['trials']:,} tests leave of {number(cuts['sharpe'])}, the Sharpe allowing for "
        "autocorrelation; they decide nothing here."
    )
    return Table("Haircuts", reading, ("Correction", "p", "Sharpe left", "Share lost"), rows)


def generators(ran: Sequence[Document]) -> Table:
    rows = []
    for one in ran:
        run, spread = one["run"], one["run"]["summary"]
        sharpe = f"{number(spread['sharpe']['low'])} to {number(spread['sharpe']['high'])}"
        ruin = f" (ruined on {percent(run['ruined_share'])})" if run["ruined_share"] else ""
        drawdown = size(spread["max_drawdown"]["high"], run["kind"] == "prices") + ruin
        rows.append((one["name"], percent(run["positive_share"]), sharpe, drawdown))
    head = ("Generator", "Paths that gain", "Sharpe, nine in ten", "Drawdown, worst 5%")
    return Table("The generators in figures", "One path in twenty falls further than the drawdown shown.", head, rows)


def outcomes(run: Document) -> Table:
    compounds, spreads = run["kind"] == "prices", run["summary"]
    looks: dict[str, tuple[str, Callable[[Any], str]]] = {
        "sharpe": ("Annual Sharpe", number),
        "annual_return": ("Return a year" if compounds else "P&L a year", partial(size, compounds=compounds)),
        "max_drawdown": ("Deepest drawdown", partial(size, compounds=compounds)),
        "years_under_water": ("Longest spell under water, in years", number),
    }
    rows = [
        (label, *(shown(spreads[name][point]) for point in ("low", "median", "high")))
        for name, (label, shown) in looks.items()
    ]
    return Table(f"Across {run['paths']:,} paths", "", ("Figure", "5%", "Median", "95%"), rows)


def fits(generators: Sequence[Document]) -> Table:
    rows: list[list[str | Mark]] = []
    for one in generators:
        if (fit := one["fit"]) is None:
            rows.append([one["name"], Mark("not_run"), one["role"].removeprefix("Not run. ")])
            continue
        count = f"{len(fit['reproduces'])} of {len(fit['checks'])}"
        misses = f" It misses: {'; '.join(fit['misses'])}." * bool(fit["misses"])
        rows.append([one["name"], count, one["role"] + misses])
    reading = "How many of the history's statistics each generator reproduces; it cannot test what it misses."
    return Table("Fit checks", reading, (), rows, wide=True, prose=True)


def checks(report: Document) -> Table:
    rows: list[list[str | Mark]] = [
        [
            f"{capital(check['name'])} {check['where']}".strip(),
            amount(check["history"]),
            f"{amount(check['low'])} to {amount(check['high'])}",
            Mark("pass", "ok") if check["ok"] else Mark("fail", "miss"),
        ]
        for check in report["checks"]
    ]
    return Table("The checks", "", ("Statistic", "History", "Paths", "Result"), rows)


def scenarios(stress: Document) -> Table:
    rows: list[list[str | Mark]] = [
        [
            one["name"],
            number(one["sharpe"]),
            "unbounded" if one["drawdown_multiple"] is None else f"{number(one['drawdown_multiple'], 1)} times",
            Mark("fail", "breaks") if not one["positive"] else "hurts" if one["hurts"] else "holds",
        ]
        for one in in_order(stress)[1:]
    ]
    reading = (
        f"On {stress['paths']:,} {stress['model']} paths each, against an unstressed Sharpe of "
        f"{number(stress['base']['sharpe'])}; drawdown is a multiple of the unstressed one."
    )
    return Table("The scenarios in figures", reading, ("Scenario", "Sharpe", "Drawdown", "Effect"), rows)


def break_evens(stress: Document) -> Table:
    def reach(one: Document, name: str) -> str:
        value = one["limit"] if one[name] is None else one[name]
        text = percent(value) if one["unit"].startswith("of ") else f"{float(f'{value:.2g}'):,g}"
        return f"not by {text}" if one[name] is None else text

    rows = [
        (
            capital(("share " if one["unit"].startswith("of ") else "") + one["unit"]),
            reach(one, "halves_at"),
            reach(one, "zero_at"),
        )
        for one in stress["break_evens"]
    ]
    reading = "How far each stress must go, alone, before the mean Sharpe halves and before it is gone."
    return Table("Break-evens", reading, ("Stress", "Sharpe halves at", "Sharpe is zero at"), rows, wide=True)


def walks(*walked: Document) -> Table:
    rows = [
        (
            "Anchored" if walk["anchored"] else "Rolling",
            number(walk["in_sample_sharpe"]),
            number(walk["sharpe"]),
            percent(walk["efficiency"]),
            f"{walk['switches']:,} in {len(walk['folds']):,}",
        )
        for walk in walked
    ]
    reading = "Rolling windows choose on a fixed length of the past, and anchored ones on all of it."
    return Table("The Sharpe kept", reading, ("Windows", "In sample", "Out of sample", "Kept", "Switches"), rows)


def paper(check: Document) -> Table:
    rows = [
        ("Decision", check["decision"]),
        ("Record", f"{check['periods']:,} periods, {number(check['years'], 1)} years"),
        ("Sharpe on paper", number(check["sharpe"])),
        ("Sharpe promised", number(check["promised_sharpe"])),
        ("90% range at this length", f"{number(check['predicted_low'])} to {number(check['predicted_high'])}"),
        ("Evidence against the promise", _odds(check["evidence_against"])),
        ("Evidence for an edge", _odds(check["evidence_for"])),
    ]
    return Table("The paper check in figures", "The evidence stays valid however often it is looked at.", (), rows)


def _odds(ratio: float | None) -> str:
    if ratio is None or ratio > 1e6:
        return "over a million to 1"
    return f"{amount(ratio)} to 1" if ratio > 1 else "none"


def execution(fills: Document) -> Table:
    rows = [
        ("Trades that the strategy asked for", f"{fills['trades']:,}"),
        ("Missed", f"{fills['missed']:,}"),
        ("Periods with fills that it did not ask for", f"{fills['unasked']:,}"),
        ("Mean delay, in periods", number(fills["mean_delay"])),
        (f"Slippage, {fills['slippage_unit']}", amount(fills["slippage"])),
    ]
    return Table("Execution", "The fills against the strategy's own trades; positive slippage is a cost.", (), rows)


def exposure(attribution: Document) -> Table:
    rows = []
    if attribution["beta"] is not None:
        rows += [
            ("Beta to the benchmark or market", number(attribution["beta"])),
            ("Sharpe earned by that exposure", number(attribution["from_market"])),
        ]
    rows += [
        (f"Sharpe in the {one['regime']} regime ({percent(one['share'])} of periods)", number(one["sharpe"]))
        for one in attribution["by_regime"]
    ]
    reading = "A Sharpe that comes from exposure, or from one regime, lasts only as long as that market does."
    return Table("What earned the backtest's Sharpe", reading, (), rows)


def provenance(document: Document) -> Table:
    policy = ", ".join(f"{name} {value:g}" for name, value in document["policy"].items() if value is not None)
    facts = {
        "Seed": document["seed"],
        "Periods a year": f"{document['periods_per_year']:g}",
        "Cash rate": percent(document["cash_rate"], 2),
        "Policy": f"{document['policy_name']}: {policy}",
    }
    if document["params"]:
        facts["Parameters"] = ", ".join(f"{name}={value}" for name, value in document["params"].items())
    facts |= {capital(name): text for name, text in (document.get("provenance") or {}).items()}
    facts.setdefault("Versions", f"manypaths {__version__}")
    return Table("To reproduce it", "", (), [(name, str(text)) for name, text in facts.items()], wide=True, prose=True)


def not_run(document: Document) -> Table:
    skipped: dict[str, list[str]] = {}
    for name, link in summary.links_of(document).items():
        if link["status"] == "not_run":
            skipped.setdefault(link["reason"], []).append(summary.LINKS[name])
    rows = [(capital(", ".join(names).lower()), reason) for reason, names in skipped.items()]
    return Table("What was not run", "", (), rows, wide=True, prose=True)


def facts(document: Document) -> Table:
    """The plain figures of any result."""
    rows = [(name, text) for name, text in _flattened(document) if name not in ("reason", "status", "notes")]
    return Table("", "", (), [(capital(name), text) for name, text in rows])


def _flattened(part: Document, prefix: str = "") -> list[tuple[str, str]]:
    rows = []
    for key, value in part.items():
        name = f"{prefix}{key.replace('_', ' ')}"
        if isinstance(value, dict):
            rows += [] if prefix else _flattened(value, f"{name}: ")
        elif key != "type" and not key.endswith("_error") and (text := _plain(value)):
            rows.append((name, text))
    return rows


def _plain(value: Any) -> str:
    """Empty for what a table cannot hold."""
    if isinstance(value, list):
        texts = [text for item in value[:_LONGEST_LIST] if not isinstance(item, list) and (text := _plain(item))]
        return "; ".join(texts) + f" and {len(value) - len(texts):,} more" * (0 < len(texts) < len(value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return amount(value)
    return UNDEFINED if value is None else str(value) if isinstance(value, str | int) else ""
