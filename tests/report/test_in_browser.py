"""What only a browser shows: the timeline's zoom, and the printed pages."""

import re
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from driveload_tools.report import page as report_page
from driveload_tools.report.blocks import Section, Text, listing, new_figure, picture
from support.browser import LAPTOP, MARKUP, PHONE, chromium, overflow
from support.reports import Report, stop_and_go

pytestmark = pytest.mark.slow

TEXT = f"</script>'{MARKUP}"[:30]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hour")
    (folder / "messages.csv").write_text(f"t,text\n1821,{TEXT}\n")
    table = stop_and_go(folder / "drive.csv", minutes=60)
    return Report(table, "--messages", folder / "messages.csv", out=folder / "report.html")


@pytest.fixture
def page(browser, report):
    with browser.new_context(viewport=LAPTOP, offline=True) as context:
        opened, problems = context.new_page(), []
        opened.on("pageerror", lambda error: problems.append(error))
        opened.on("console", lambda message: problems.append(message.text))
        opened.on("request", lambda request: request.url.startswith("http") and problems.append(request.url))
        opened.goto(report.path.as_uri())
        yield opened
        assert not problems


def in_view(page):
    clocks = re.findall(r"(\d+):(\d+):([\d.]+)", page.locator(".span").text_content())
    return [3600 * int(hours) + 60 * int(minutes) + float(seconds) for hours, minutes, seconds in clocks]


def test_an_hour_is_zoomed_by_dragging_by_the_wheel_and_by_buttons(page, report):
    assert report.path.stat().st_size < 1_000_000
    assert in_view(page) == pytest.approx([0, 3600], abs=1)
    line = page.locator("[data-line=Speed]")
    line.scroll_into_view_if_needed()
    box = line.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"])
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"])
    page.mouse.up()
    assert in_view(page) == pytest.approx([900, 1800], abs=20)
    page.get_by_role("button", name="Later").click()
    page.get_by_role("button", name="Zoom in").click()
    assert in_view(page) == pytest.approx([1575, 2025], abs=20)
    page.locator(".chart svg").last.hover()
    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    page.wait_for_function("() => !document.querySelector('.span').textContent.includes('From 0:26')")
    start, end = in_view(page)
    assert end - start < 400
    page.get_by_role("button", name="Whole drive").press("Enter")
    assert in_view(page) == pytest.approx([0, 3600], abs=1)


def test_a_row_leads_to_its_place_on_the_timeline_where_text_stays_text(page):
    page.get_by_role("row").filter(has_text="delivered").get_by_role("link").click()
    start, end = in_view(page)
    assert 1800 < start < 1821 < end < 1870
    expect(page.locator(".readout")).to_be_in_viewport()
    expect(page.locator(".readout")).to_have_text("At 0:30:21.0, held for 'hard braking': the car is braking hard.")
    expect(page.locator(".chart svg text").get_by_text(TEXT, exact=True)).to_be_visible()
    assert page.locator("img").count() == 1
    lanes = page.locator("[data-lane]").evaluate_all("lanes => lanes.map(lane => lane.getAttribute('fill'))")
    assert len(lanes) == len(set(lanes)) > 3
    for line in "chance", "lower", "upper", "Speed":
        assert page.locator(f"[data-line={line}]").bounding_box()["width"] > 700
    page.get_by_label("Speed", exact=True).uncheck()
    assert page.locator("[data-line=Speed]").count() == 0


def test_on_a_phone_the_holds_are_stepped_through_in_order(page, report):
    page.set_viewport_size(PHONE)
    starts = [row["From"] for row in report.table("Hold")]
    for button, number in ("Next", 0), ("Next", 1), ("Next", 2), ("Previous", 1):
        page.get_by_role("button", name=f"{button} hold").click()
        expect(page.locator(".readout")).to_contain_text(f"At {starts[number]}, held")
    assert overflow(page) == 0


def printed(page, path):
    """The lines of each page."""
    page.pdf(path=path, format="Letter")
    text = subprocess.run(["pdftotext", "-layout", path, "-"], capture_output=True, check=True, text=True).stdout
    return [[" ".join(line.split()) for line in each.splitlines() if line.strip()] for each in text.split("\f")[:-1]]


def test_on_a_phone_a_wide_table_scrolls_and_its_rows_stay_low(page):
    page.set_viewport_size(PHONE)
    heights = page.locator("table:has(th:text-is('Also for')) tr").evaluate_all("all => all.map(tr => tr.offsetHeight)")
    assert 0 < max(heights) < 75
    assert overflow(page) == 0


def test_the_timeline_is_printed_whole_under_its_heading_and_every_hold_after_it(page, report, tmp_path):
    pages = list(map(" ".join, printed(page, tmp_path / "report.pdf")))
    [its_page] = [text for text in pages if "When and why the gate held" in text]
    assert all(words in its_page for words in ("Held for", "Speed, km/h", "Timeline of the gate"))
    assert all(row["From"] in " ".join(pages) for row in report.table("Hold"))


def test_print_has_closed_tables_whole_figures_and_no_heading_alone(browser, tmp_path, monkeypatch):
    def tall_figure(_):
        figure = new_figure(7.2, 11)  # as of eighty drivers, and more
        figure.text(0.5, 0.98, "SUMMIT")
        figure.text(0.5, 0.01, "FOOT")
        return Section("Heading of a figure", [Text("Heading in words"), picture(figure, "Tall", "CAPTION")])

    def table(length):
        rows = [[f"row {number} of {length}"] for number in range(1, length + 1)]
        blocks = [Text("Heading within", "title"), Text("Heading in words", "lead"), listing("rows", ["Head"], rows)]
        return lambda _: Section("Heading of a table", blocks)

    lengths = range(10, 40)  # so that some heading falls at each part of a page
    monkeypatch.setattr(report_page, "SECTIONS", [table(3), tall_figure, *map(table, lengths)])
    data = SimpleNamespace(course=None, simulated="none", shared=False, name="study")
    (tmp_path / "report.html").write_bytes(report_page.render(data))
    with browser.new_page() as page:
        page.goto((tmp_path / "report.html").as_uri())
        pages = printed(page, tmp_path / "report.pdf")
        assert page.locator("details[open]").count() == 0
    assert all(any(f"row {length} of {length}" in lines for lines in pages) for length in lengths)
    assert not [lines[-1] for lines in pages if not lines or lines[-1].startswith(("Head", "The "))]
    [with_figure] = [" ".join(lines) for lines in pages if "SUMMIT" in lines]
    assert all(words in with_figure for words in ("Heading of a figure", "FOOT", "CAPTION"))
