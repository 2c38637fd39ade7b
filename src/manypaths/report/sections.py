"""Which charts and tables each part of a document gets, and in what order."""

from collections.abc import Callable

from manypaths.report import summary, tables
from manypaths.report.blocks import Block, Chart, Remarks, Section
from manypaths.report.charts import forward, paths, record, selection
from manypaths.report.words import Document

_NO_RESCUE = "A pass here does not make up for the first link: this one uses the same history, and shares its luck."


def of_report(document: Document) -> list[Section]:
    """Everything after the first screen."""
    links = summary.links_of(document)
    sections = [Section("backtest", "The backtest", None, (), _backtest(document))]
    for place, (name, link) in enumerate(links.items(), 1):
        blocks = _history(document, link) if name == "historical" else of_result(link, document) or []
        if link["status"] != "not_run":
            title = f"{place}. {summary.LINKS[name]}: {_QUESTIONS[name]}"
            sections.append(Section(name, title, link["status"], _lead(name, document), blocks))
    notes, skipped = summary.notes_of(document), tables.not_run(document)
    closing: list[Block] = [skipped] if skipped.rows else []
    closing += [Remarks("What was assumed or repaired", notes or ["Nothing was trimmed, dropped or inferred."])]
    return [*sections, Section("not-run", "Limits and provenance", None, (), [*closing, tables.provenance(document)])]


_QUESTIONS = {
    "historical": "is it more than luck?",
    "synthetic": "how else could it have gone?",
    "stress": "what breaks it?",
    "walk_forward": "does the choice work on later data?",
    "paper": "does it keep its promise?",
}


def _lead(name: str, document: Document) -> list[str]:
    link = summary.links_of(document)[name]
    if name == "historical":
        # Its table of rules says it all, unless something else overruled them.
        return [] if any(rule["reason"] in link["reason"] for rule in summary.rules_of(document)) else [link["reason"]]
    misleads = name != "paper" and link["status"] == "pass" and summary.outvoted(document)
    return [link["reason"], link.get("disagreement", ""), _NO_RESCUE if misleads else link.get("caveat", "")]


def _backtest(audit: Document) -> list[Block]:
    blocks: list[Block] = [record.equity(audit)]
    if len(audit["sharpes"]) > 1:
        blocks.append(record.sharpes(audit))
    if audit["stability"]:
        # Stored runs may hold the Sharpes only once, in the audit.
        blocks.append(
            record.parameter_map({**audit["stability"], "sharpes": audit["sharpes"], "winner": audit["column"]})
        )
    blocks.append(tables.figures(audit))
    exposure = tables.exposure(audit["attribution"])
    return [*blocks, exposure] if exposure.rows else blocks


def _history(audit: Document, link: Document) -> list[Block]:
    policy, who = audit["policy"], audit["select"]
    blocks: list[Block] = [tables.rules(audit), selection.luck(audit["luck"], who)]
    if link.get("replay"):
        blocks.append(selection.replay(link["replay"], who))
    if audit["pbo"]["value"] is not None and who != "blend":
        blocks += selection.overfitting(audit["pbo"], policy["max_pbo"], audit["plain_pbo"])
    if audit["trials"] > 1:
        blocks += [selection.deflation(audit["dsr"], policy["min_dsr"]), tables.haircuts(audit["haircuts"])]
    return blocks


def _comparison(compared: Document, _: Document) -> list[Block]:
    ran = [one for one in compared["generators"] if one["run"]]
    if not ran:
        return [tables.fits(compared["generators"])]
    # The hardest of those that bind: the one that the link's reason speaks of.
    shown = min(ran, key=lambda one: (not one["binds"], one["run"]["positive_share"] * one["binds"]))
    fitted = [line for one in ran if one["parameters"] for line in (*one["parameters"].splitlines(), "")]
    return [
        paths.among_paths(shown["run"]),
        paths.side_by_side(ran, "sharpe"),
        paths.side_by_side(ran, "max_drawdown"),
        tables.generators(ran),
        tables.fits(compared["generators"]),
        *([Remarks("The fitted parameters", fitted, verbatim=True)] if fitted else []),
    ]


def _stress(stress: Document, _: Document) -> list[Block]:
    blocks: list[Block] = [paths.scenarios(stress), tables.scenarios(stress)]
    return [*blocks, tables.break_evens(stress)] if stress["break_evens"] else blocks


def _walk_forward(link: Document, audit: Document) -> list[Block]:
    walks = link["rolling"], link["anchored"]
    across = forward.cross_validated(link["cpcv"], audit.get("sharpe"))
    return [forward.stitched(*walks), forward.folds(walks[0]), across, tables.walks(*walks)]


def _paper(check: Document, audit: Document) -> list[Block]:
    cone = forward.cone(check, audit.get("kind") == "returns")
    blocks: list[Block] = [cone, forward.waterfall(check["attribution"]), tables.paper(check)]
    return [*blocks, tables.execution(check["execution"])] if check["execution"] else blocks


# Each takes a result, and the audit that it belongs to, which is empty if it stands alone.
_BLOCKS: dict[str, Callable[[Document, Document], list[Block]]] = {
    "PBOResult": lambda pbo, _: [*selection.overfitting(pbo)],
    "DSRResult": lambda dsr, _: [selection.deflation(dsr), tables.facts(dsr)],
    "LuckResult": lambda luck, _: [selection.luck(luck), tables.facts(luck)],
    "ReplayResult": lambda replayed, _: [selection.replay(replayed), tables.facts(replayed)],
    "HistoricalLink": lambda link, _: [selection.replay(link["replay"])],
    "Stability": lambda stability, _: [record.parameter_map(stability), tables.facts(stability)],
    "ExitMap": lambda exits, _: [record.exit_map(exits), tables.facts(exits)],
    "FitReport": lambda report, _: [paths.fit(report), tables.checks(report)],
    "SyntheticResult": lambda run, _: [paths.among_paths(run), paths.distribution(run), tables.outcomes(run)],
    "WalkForwardResult": lambda walk, _: [forward.stitched(walk), forward.folds(walk), tables.walks(walk)],
    "CPCVResult": lambda cpcv, _: [forward.cross_validated(cpcv), tables.facts(cpcv)],
    "HaircutResult": lambda cuts, _: [tables.haircuts(cuts)],
    "Execution": lambda fills, _: [tables.execution(fills)],
    "Comparison": _comparison,
    "StressResult": _stress,
    "WalkForwardLink": _walk_forward,
    "PaperResult": _paper,
}


def of_result(document: Document, audit: Document | None = None) -> list[Block] | None:
    """None for a result with no view of its own."""
    blocks = _BLOCKS.get(document.get("type", ""))
    return None if blocks is None else blocks(document, audit or {})


def overview(document: Document) -> list[Chart]:
    """The few charts of an audit or a run that one figure can hold: the equity, and each link's main one."""
    history, links = _history(document, {}), list(summary.links_of(document).values())[1:]
    charts = [record.equity(document), *charts_in(history)[:2]]
    return charts + [chart for link in links for chart in charts_in(of_result(link, document) or [])[:1]]


def charts_in(blocks: list[Block]) -> list[Chart]:
    return [block for block in blocks if isinstance(block, Chart)]
