import shutil

import pytest
from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="no chromium on PATH")

OVERFLOWING = """() => [document.documentElement, ...document.querySelectorAll('.mp-scroll')]
    .filter(one => one.scrollWidth > one.clientWidth).map(one => one.textContent.trim().slice(0, 60))"""
CUT_OFF = """() => [...document.querySelectorAll('svg text')].filter(text => {
    const own = text.getBoundingClientRect(), chart = text.closest('svg').getBoundingClientRect();
    return own.left < chart.left - 2 || own.right > chart.right + 2 || own.bottom > chart.bottom + 2;
}).map(text => text.textContent)"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.mark.parametrize("name", ["paper", "failed", "short", "<script>alert(1)</script>", "long_name_" * 30])
def test_it_is_offline_quiet_and_fits_a_phone(name, browser, page, tmp_path):
    (path := tmp_path / "report.html").write_text(page(name).source, encoding="utf-8")
    tab, requests, complaints = browser.new_page(offline=True), [], []
    tab.on("request", lambda request: requests.append(request.url))
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda message: complaints.append(str(message)))
    tab.goto(path.as_uri())
    for width in (390, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(OVERFLOWING) == []
        assert tab.evaluate(CUT_OFF) == []
    next_step = tab.locator(".mp-next").bounding_box()
    assert next_step["y"] + next_step["height"] < 800
    assert (requests, complaints) == ([path.as_uri()], [])
    tab.close()
