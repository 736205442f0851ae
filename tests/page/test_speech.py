import re

from playwright.sync_api import expect

from driveload.core.gate import REASONS
from support.api import write_table
from support.browser import MARKUP, enter, overflow
from support.gates import serve_swerving_on_cue


def test_every_reason_of_the_gate_has_words_of_its_own(page, serve):
    page.goto(serve("parked").url)
    words = page.evaluate("async () => (await import('./gate.js')).REASONS")
    assert words.keys() == set(REASONS)
    assert len({heading for heading, _ in words.values()}) == len(REASONS)
    assert all(detail.endswith(".") for _, detail in words.values())


def test_a_message_from_the_page_is_paused_and_resumes(page, tmp_path):
    cue, table = tmp_path / "swerve", write_table(tmp_path / "parked.csv", ["park"] * 300)
    with serve_swerving_on_cue(cue, table, "--http", 0) as served:
        page.goto(f"http://127.0.0.1:{served.port}/")
        expect(page.locator("#gate strong")).to_have_text("Open")
        enter(page, "Message", MARKUP)
        given = page.locator(".speech li")
        given.wait_for()
        cue.touch()
        expect(given).to_have_text(re.compile(re.escape(MARKUP) + r"\d\.\d s leftPaused"))
        assert (overflow(page), page.locator("main img").count()) == (0, 0)
        cue.unlink()
        expect(given).to_contain_text("Speaking")
        expect(given).to_have_count(0)
        expect(page.locator(".recent li")).to_contain_text("Delivered")
