"""The report in headless Chromium, with many classes and awkward names."""

import os
import shutil
import warnings

import pytest
from playwright.sync_api import sync_playwright

from gramian.report.page import write_report

AWKWARD = [
    "<script>window.ran = 1</script><img src=missing.png>",
    "</svg><b>&amp;",
    r"_$\x{$",
    "玉米田",
    "قمح",
    "W" * 80,
    '"a"\x00\n{{ b }}',
]
# Each text of a figure: its size on the screen, and how far it sticks out of its drawing.
MEASURE = """() => [...document.querySelectorAll("svg text")].map(text => {
    const own = text.getBoundingClientRect(), svg = text.ownerSVGElement;
    const frame = svg.getBoundingClientRect();
    return [
        text.textContent,
        parseFloat(getComputedStyle(text).fontSize) * frame.width / svg.viewBox.baseVal.width,
        Math.max(frame.left - own.left, own.right - frame.right, own.bottom - frame.bottom),
    ];
})"""


@pytest.fixture(scope="module")
def opened(findings_of, tmp_path_factory):
    """The page, its address, and everything that the browser asked for or complained of."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        stop = pytest.fail if os.environ.get("GRAMIAN_REQUIRE_BROWSER") else pytest.skip
        stop("there is no chromium on PATH")
    path = tmp_path_factory.mktemp("browser") / "report.html"
    classes = [*AWKWARD, *(f"class {at}" for at in range(193))]
    with warnings.catch_warnings(action="error"):
        write_report(findings_of(classes, [AWKWARD[0], "W" * 80], n_rows=1000), path)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page, events = browser.new_page(offline=True), []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.goto(path.as_uri())
        yield page, path, events
        browser.close()


def test_it_is_one_small_file_that_asks_for_nothing(opened):
    page, path, events = opened
    assert [event for event in events if not event.startswith("data:")] == [path.as_uri()]
    assert page.locator("script, details, a, iframe").count() == 0
    assert path.stat().st_size < 500_000


def test_it_leads_with_the_answer_and_has_every_section(opened):
    page = opened[0]
    assert page.inner_text("header p") == f"{AWKWARD[0]} is best."
    assert page.locator("h2").all_inner_texts() == [
        *("Ranking", "What was tested", "Time, size and settings", "Class by class", "Confusions"),
        *("Misclassified images", "Class maps", "Calibration", "Noise in the test rows"),
        *("Fewer training rows", "Tuning", "Cost against iteration", "To repeat this"),
    ]
    assert page.locator("[role=img][aria-label] > svg").count() == page.locator("svg").count()
    assert "Seed\n0" in page.inner_text("footer")


def test_names_stay_text(opened):
    page = opened[0]
    assert page.evaluate("window.ran") is None
    assert page.locator("img, b").count() == 0
    assert page.title() == f"About {AWKWARD[0]}"
    drawn = {text.lstrip("\u200b") for text, _, _ in page.evaluate(MEASURE)}
    assert drawn >= set(AWKWARD[1:5])


@pytest.mark.parametrize(("media", "width"), [("screen", 375), ("screen", 760), ("print", 680)])
def test_nothing_overflows_and_figures_stay_legible(opened, media, width):
    page = opened[0]
    page.emulate_media(media=media)
    page.set_viewport_size({"width": width, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [text for text in page.evaluate(MEASURE) if text[1] < 8.5 or text[2] > 1] == []
