"""Each view on a first screen, by eye and by keyboard."""

import pytest
from playwright.sync_api import expect

from support.browser import LAPTOP, SMALL_PHONE, button, enter, overflow, view
from support.running_car import car

pytestmark = pytest.mark.slow

VIEWS = "Drive", "Study", "Participant"
BOXES = (
    "cards => cards.map(card => card.getBoundingClientRect()).map(({ x, y, width, bottom }) => [x, y, width, bottom])"
)
CUT = "parts => parts.filter(part => part.scrollWidth > part.clientWidth + 1).map(part => part.textContent)"
NAMELESS = {"button", "link", "textbox", "combobox", "slider", "img"}


def places(page):
    found = {}
    for size in LAPTOP, SMALL_PHONE:
        page.set_viewport_size(size)
        for name in VIEWS:
            view(page, name)
            expect(page).to_have_title(f"{name} · driveload")
            found[name, size["width"]] = boxes = page.locator(".first .card:visible").evaluate_all(BOXES)
            assert max(bottom for *_, bottom in boxes) <= size["height"], name
            assert overflow(page) == 0
            assert page.locator(".first :is(.scale button, .actions button, .reason):visible").evaluate_all(CUT) == []
            assert not NAMELESS & {line.strip(" -:") for line in page.locator("body").aria_snapshot().splitlines()}
    return found


def test_every_view_fits_a_first_screen_and_no_card_moves_as_things_happen(page):
    with car(pdt="") as driven:
        driven.plug_in()
        page.goto(driven.url)
        expect(page.locator("#gate .reason")).to_have_text("Workload is unknown")
        empty = places(page)

        driven.api.set_study(driver="W" * 100, condition="A long condition " * 5)
        for kind in "traffic", "pedestrian", None:
            driven.api.event(kind)
        for _ in range(6):
            driven.api.request("submit", text="A long message. " * 30, detached=True)
            driven.api.marker("A long marker. " * 30)
        driven.api.pdt("start")
        driven.ignite()
        expect(button(page, "Next: Event 2")).to_be_visible()
        rows = page.locator(".question .scale").evaluate_all(
            "all => all.map(scale => [...scale.children].map(b => b.offsetTop))"
        )
        assert [(len(row), len(set(row))) for row in rows] == [(5, 1), (3, 1), (7, 1)]
        view(page, "Study")
        enter(page, "Participant", " ")
        expect(page.locator("#problem")).to_be_visible()
        assert page.locator(".first .card:visible").evaluate_all(BOXES) == empty["Study", SMALL_PHONE["width"]]
        assert places(page) == empty


def test_the_view_and_the_theme_are_chosen_by_keyboard_and_outlast_a_reload(page, serve):
    page.emulate_media(color_scheme="dark")
    page.goto(serve("parked").url)
    body, black = page.locator("body"), "rgb(0, 0, 0)"
    expect(body).to_have_css("background-color", black)
    page.emulate_media(color_scheme="light")
    expect(body).not_to_have_css("background-color", black)
    expect(page.locator("#source")).to_contain_text("Replay")
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#setup")).to_be_visible()
    page.get_by_label("Theme").press("Enter")
    page.reload()
    expect(body).to_have_css("background-color", black)
    expect(page.locator("nav [aria-current]")).to_have_text("Study")
