import io
import json
import subprocess
import sys

import pytest
from rich.cells import cell_len

from manypaths.core.result import plain
from manypaths.report import terminal


@pytest.fixture
def shown(capsys):
    def show(facts):
        terminal.show(plain(facts))
        out = capsys.readouterr().out
        assert len(out.splitlines()) <= terminal.ROWS
        assert max(map(cell_len, out.splitlines())) <= 80
        return " ".join(out.split())

    return show


@pytest.mark.parametrize("name", ["passed", "failed", "short", "single", "blend", "paper"])
def test_one_screen_holds_the_verdict_its_reason_and_the_next_step(name, document, shown):
    facts = document(name)
    text = shown(facts)
    assert text.startswith(facts["verdict"].upper())
    for part in (facts["reasons"][0], facts["next_step"], f"{facts['sharpe']:.2f}", *facts.get("changes", ())):
        assert part in text


def test_notes_that_do_not_fit_are_counted(document, shown):
    text = shown(document("failed") | {"notes": [f"Repair {count}." for count in range(40)]})
    assert text.count("Repair") > 0
    assert f"{40 - text.count('Repair')} more notes in --json" in text


def test_names_come_out_as_typed(awkward, document, shown):
    assert f"trials: {awkward}" in shown(document("failed") | {"winner": awkward})


def test_wide_and_control_characters_stay_within_the_screen(document, shown):
    text = shown(document("short") | {"winner": "\x1b[2J\n" + "金" * 90})
    assert "\\x1b[2J\\n" in text
    assert text.count("金") == 90


def test_a_terminal_that_cannot_print_a_name_gets_its_code(document, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), encoding="ascii", write_through=True))
    terminal.show(plain(document("short")) | {"winner": "金"})
    assert b"\\u91d1" in out.buffer.getvalue()


def test_it_imports_nothing_slow(document):
    code = "import json, sys; from manypaths.report import terminal; terminal.show(json.load(sys.stdin)); "
    code += "print({'matplotlib', 'jinja2', 'numpy'} & set(sys.modules))"
    sent = json.dumps(plain(document("paper")))
    done = subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True, text=True, check=True)
    assert done.stdout.endswith("set()\n")
