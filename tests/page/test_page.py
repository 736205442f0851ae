import re
import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from playwright.sync_api import expect

from support.browser import LAPTOP, MARKUP, enter, overflow, slow_network


def expect_gate(page, word, reason):
    expect(page.locator("#gate strong")).to_have_text(word)
    expect(page.locator("#gate .reason")).to_have_text(reason)


def expect_live(page):
    expect_gate(page, "Open", "The car is parked")
    expect(page.locator("#alarm")).to_be_hidden()


def expect_stale(page):
    expect(page.locator("#alarm")).to_contain_text("No live data")
    expect(page.locator("#alarm")).to_be_in_viewport()
    expect_gate(page, "Hold", "No live data")
    expect(page.locator("#workload strong")).to_have_text("Unknown")


def test_it_shows_the_gate_and_why_with_nothing_from_outside(page, serve):
    runtime, console, requests = serve("weaving", "--from", 20), [], []
    page.on("console", lambda message: console.append(message.text))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(runtime.url)
    expect_gate(page, "Hold", "Workload is high")
    expect(page.locator("#gate .detail")).to_have_text(re.compile("Mostly from .*steering"))
    expect(page.locator("#workload .now")).to_have_text(re.compile(r"High\d\d % chance of high"))
    expect(page.locator("#signals li", has_text="Speed")).to_have_text(re.compile(r"10 Hz[\d.]+ km/hOK"))
    expect(page.locator("#source")).to_have_text(re.compile("Replay.*weaving.csv"))
    expect(page.locator("#system li", has_text=".trip")).to_contain_text("Recording")
    assert overflow(page) == 0
    page.set_viewport_size(LAPTOP)
    assert overflow(page) == 0
    assert console == []
    assert all(url.startswith(runtime.url) for url in requests)


def test_the_chart_has_gaps_and_is_filled_on_load(page, serve):
    page.goto(serve("interrupted", "--speed", 4).url)
    two_stretches = re.compile("^(M[^M]+){2}$")
    # Live, states that came late leave more gaps.
    expect(page.locator(".chart .line")).to_have_attribute("d", re.compile("M.*M"))
    page.reload()
    expect(page.locator(".chart .line")).to_have_attribute("d", two_stretches)
    expect(page.locator(".strip .open")).to_have_attribute("d", two_stretches)


def test_it_holds_while_the_runtime_is_frozen_or_dead_and_comes_back_by_itself(page, serve):
    runtime = serve("parked", "--from", 10)
    page.goto(runtime.url)
    expect_live(page)
    runtime.process.send_signal(signal.SIGSTOP)
    page.mouse.wheel(0, 2000)
    expect_stale(page)
    runtime.process.send_signal(signal.SIGCONT)
    expect_live(page)
    runtime.process.kill()
    expect_stale(page)
    serve("parked", "--from", 10, port=runtime.port)
    expect_live(page)


def test_states_that_come_steadily_but_late_are_not_believed(page, serve):
    with slow_network(serve("parked", "--from", 10).port) as network:
        page.goto(network.url)
        expect_live(page)
        network.grow_delay_to(1.5)
        expect_stale(page)
        network.grow_delay_to(0)
        expect_live(page)


def test_a_subscription_that_was_slow_to_arrive_does_not_make_its_states_late(page, serve):
    with slow_network(serve("parked", "--from", 10).port) as network:
        network.slow_request = b'"subscribe"'
        page.goto(network.url)
        expect_live(page)


def test_a_phone_that_wakes_never_shows_the_old_gate(page, serve):
    page.goto(serve("parked", "--from", 10).url)
    expect_live(page)
    set_hidden = """hidden => {
        Object.defineProperty(document, "hidden", { value: hidden, configurable: true });
        document.dispatchEvent(new Event("visibilitychange"));
        return document.querySelector("#gate strong").textContent;
    }"""
    assert [page.evaluate(set_hidden, hidden) for hidden in (True, False)] == ["Hold", "Hold"]
    expect_live(page)


def test_messages_are_text_and_cannot_use_up_the_connections(page, serve):
    page.goto(serve("reversing", "--from", 10).url)
    expect_gate(page, "Hold", "Reversing")
    held, recent = page.locator(".held bdi"), page.locator(".recent li")
    texts = [MARKUP, "W" * 150, "third"]
    for count, text in enumerate(texts, 1):
        enter(page, "Message", text)
        expect(held).to_have_text(texts[:count])
    assert overflow(page) == 0
    for _ in range(6):
        enter(page, "Message", "Brake fluid is low")
    expect(page.locator("#messages .problem")).to_contain_text("Cancel one first")
    page.get_by_label("Priority").select_option("critical")
    page.get_by_role("button", name="Send").press("Enter")
    expect(recent).to_have_text([re.compile("Brake fluid is low.*Delivered")])
    page.get_by_role("button", name="Cancel").first.press("Enter")
    expect(recent.first).to_have_text(re.compile(re.escape(MARKUP) + ".*Cancelled"))
    page.get_by_label("Priority").select_option("low")
    enter(page, "Message", "fourth")
    expect(held).to_have_text([*texts[1:], "fourth"])
    assert page.locator("main img").count() == 0


def test_a_message_gives_up_its_place_at_its_outcome_though_the_connection_closes_later(page, serve):
    with slow_network(serve("reversing", "--from", 10).port) as network:
        network.lingers_after = b'{"type": "message"'
        page.goto(network.url)
        expect_gate(page, "Hold", "Reversing")
        held, texts = page.locator(".held bdi"), ["a", "b", "c"]
        for count, text in enumerate(texts, 1):
            enter(page, "Message", text)
            expect(held).to_have_text(texts[:count])
        page.get_by_role("button", name="Cancel").first.press("Enter")
        expect(held).to_have_text(["b", "c"])
        enter(page, "Message", "d")
        expect(held).to_have_text(["b", "c", "d"])


def test_choosing_a_driver_and_typing_undisturbed(page, serve):
    page.goto(serve("parked", "--from", 10).url)
    chosen = page.locator("#driver [aria-pressed=true]")
    expect(chosen).to_have_text("Nobody")
    enter(page, "New driver", MARKUP)
    expect(chosen).to_have_text(MARKUP)
    page.get_by_label("New driver").focus()
    page.keyboard.type("Zoë 12", delay=150)
    page.keyboard.press("Enter")
    expect(chosen).to_have_text("Zoë 12")
    page.get_by_role("button", name=MARKUP).click()
    expect(chosen).to_have_text(MARKUP)
    expect(page.locator("#driver small")).to_have_text("Norm 0 % learnt")
    assert page.locator("main img").count() == overflow(page) == 0
    page.get_by_role("button", name="Nobody").click()
    expect(chosen).to_have_text("Nobody")


def test_a_token_is_asked_for_or_taken_from_the_link(page, serve):
    token = "correct-horse-battery-staple"
    url = serve("parked", "--from", 10, "--token", token).url
    page.goto(url)
    expect(page.locator("#alarm")).to_contain_text("This page needs a token")
    enter(page, "Token", "wrong ☃")
    expect(page.locator("#alarm")).to_contain_text("That token is wrong")
    expect(page.locator("#gate strong")).to_have_text("Hold")
    enter(page, "Token", token)
    expect_live(page)
    page.evaluate("localStorage.clear()")
    page.goto("about:blank")
    page.goto(f"{url}#token={token}")
    expect_live(page)
    assert page.url == url
    page.reload()
    expect_live(page)


def test_another_origin_can_neither_read_nor_command(page, serve, tmp_path):
    url = serve("parked", "--from", 10).url
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as other:
        threading.Thread(target=other.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}/")
        other.shutdown()
    post = """([url, mode, type, request]) =>
        fetch(url, { method: "POST", mode, headers: { "Content-Type": type }, body: JSON.stringify(request) })
            .then((response) => response.text(), () => "")"""
    for request in {"request": "status"}, {"request": "set_driver", "driver": "Stranger"}:
        for mode, kind in ("cors", "application/json"), ("cors", "text/plain"), ("no-cors", "text/plain"):
            assert page.evaluate(post, [f"{url}api", mode, kind, request]) == ""
    page.goto(url)
    expect_live(page)
    expect(page.locator("#driver .choices button")).to_have_text(["Nobody"])
    assert "signals" in page.evaluate(post, [f"{url}api", "cors", "application/json", {"request": "status"}])


def test_the_theme_follows_the_system_until_it_is_switched(page, serve):
    page.emulate_media(color_scheme="dark")
    page.goto(serve("parked").url)
    body, black = page.locator("body"), "rgb(0, 0, 0)"
    expect(body).to_have_css("background-color", black)
    page.emulate_media(color_scheme="light")
    expect(body).not_to_have_css("background-color", black)
    page.get_by_label("Theme").click()
    page.reload()
    expect(body).to_have_css("background-color", black)
