"""report.html, in a real browser."""

import shutil

import pytest

from offloom.study.output.content import Report, Section
from offloom.study.output.files import write_report
from offloom.study.output.webpage import web_page
from tests.study.output import samples

NAMES = [*samples.HOSTILE, "W" * 300]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture(scope="module")
def visit(browser, tmp_path_factory):
    """The page on a phone's screen, and all that it requested or logged."""
    path, *others = write_report(samples.report(NAMES, NAMES[0]), tmp_path_factory.mktemp("page"))
    for other in others:
        other.unlink()
    page, events = browser.new_page(viewport={"width": 375, "height": 700}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda what: events.append(str(what)))
    page.on("request", lambda request: events.append(request.url))
    page.goto(path.as_uri())
    return page, [event for event in events if not event.startswith(("data:", path.as_uri()))]


@pytest.fixture
def page(visit):
    return visit[0]


def style(locator, name, part=None):
    return locator.evaluate("(e, [name, part]) => getComputedStyle(e, part)[name]", [name, part])


def test_it_requests_nothing_and_logs_nothing(visit):
    assert visit[1] == []


def test_names_stay_text(page):
    assert page.title() == page.locator("h1").inner_text() == NAMES[0]
    assert page.locator("table").first.locator("tbody th").all_inner_texts() == NAMES
    assert page.locator("#section-3 p").all_inner_texts() == NAMES
    assert page.locator("script, [onerror]").count() == 0


def test_the_policy_would_stop_a_script(page):
    ran = page.evaluate("""() => {
        const script = document.createElement("script");
        script.textContent = "window.ran = true";
        document.body.appendChild(script).remove();
        return window.ran === true;
    }""")
    assert not ran


def test_pictures_decode_and_are_described(page):
    pictures = page.locator("img")
    widths = "all => Promise.all(all.map(img => img.decode().then(() => img.naturalWidth)))"
    assert pictures.evaluate_all(widths) == [1020, 2100]
    assert "Latency (ms) against Decision time (s)" in pictures.first.get_attribute("alt")
    assert page.get_by_role("table", name="The paper's claims.").count() == 1


def test_on_a_phone_tables_scroll_and_the_page_does_not(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.locator(".scroll").first.evaluate("e => (e.scrollLeft = 50, e.scrollLeft)") == 50


def test_numbers_align_and_verdicts_have_marks(page):
    assert style(page.get_by_text("\N{MINUS SIGN}0.310 ± 0.041"), "textAlign") == "right"
    verdicts = page.locator(".verdict").all()
    assert [style(verdict, "content", "::before") for verdict in verdicts] == ['"✓"', '"✗"', '"?"']


def test_the_contents_lead_to_the_sections(page):
    page.get_by_role("link", name="Claims").click()
    assert page.locator(":target h2").inner_text() == "Claims"


def test_a_short_report_has_no_contents():
    assert "<nav" not in web_page(Report("Title", [Section("One", []), Section("Two", [])]), {})
