"""The page between a browser and a runtime that both come and go."""

import signal
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from driveload.api import Client
from support.api import TOKEN, until
from support.browser import enter, expect_gate, expect_live, expect_stale, slow_network, tap, view

pytestmark = pytest.mark.slow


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


def test_late_states_are_not_believed_but_a_slow_subscription_does_not_make_them_late(page, serve):
    with slow_network(serve("parked", "--from", 10).port) as network:
        network.slow_request = b'"subscribe"'
        page.goto(network.url)
        expect_live(page)
        network.grow_delay_to(1.5)
        expect_stale(page)
        network.grow_delay_to(0)
        expect_live(page)


def test_messages_outlast_a_reload_and_their_window_and_any_window_cancels_them(page, serve):
    url, other = serve("reversing", "--from", 10).url, page.context.new_page()
    texts = [f"message {number}" for number in range(8)]
    for window in page, other:
        window.goto(url)
    for count, text in enumerate(texts, 1):
        enter(window := (page, other)[count % 2], "Message", text)
        expect(window.locator("#messages .head")).to_contain_text(f"{count} held")
    other.close()
    page.reload()
    page.get_by_role("button", name="Cancel message 0").click()
    with Client(url) as car:
        car.submit("of an interface")
        expect(page.locator(".messages li", has_text="Held").locator("bdi")).to_have_text(
            [*texts[1:], "of an interface"]
        )
        expect(page.get_by_role("button", name="Cancel of an interface")).to_have_count(0)
    expect(page.locator("#problem")).to_be_hidden()


def test_after_a_dropped_network_it_tells_what_was_done_and_what_was_not(page, serve):
    runtime, problem = serve("reversing", "--from", 10), page.locator("#problem")
    with slow_network(runtime.port) as network, Client(runtime.url) as car:
        page.goto(network.url)
        enter(page, "Message", "Fuel is low")
        expect(page.locator(".messages")).to_contain_text("Held")
        view(page, "Study")
        network.loses_reply_to = b'"marker"'
        enter(page, "Marker", "saved")
        expect(page.get_by_label("Marker", exact=True)).to_be_empty()
        expect(problem).to_be_hidden()

        network.loses_reply_to, network.down = None, True
        enter(page, "Marker", "lost")
        expect(page.locator("#alarm")).to_contain_text("No live data")
        expect(problem).to_contain_text("No reply yet")
        network.down = False
        expect(problem).to_contain_text("did not arrive")
        tap(page, "Mark")
        expect(problem).to_be_hidden()
        expect(page.locator(".markers bdi")).to_have_text(["lost", "saved"])
        expect(page.locator("#alarm")).to_be_hidden()
        assert len(car.status()["held"]) == 1


@pytest.mark.parametrize(("lost", "message"), [("chart.js", "Trying again"), ("boot.js", "load it again")])
def test_a_script_that_fails_to_load_leaves_a_message_and_a_way_on(page, serve, lost, message):
    page.route(f"**/{lost}", lambda route: route.abort())
    page.goto(serve("parked", "--from", 10).url)
    expect(page.get_by_text(message)).to_be_in_viewport()
    page.unroute_all()
    if lost == "boot.js":
        page.get_by_text(message).click()
    expect_live(page)


def test_a_token_is_asked_for_or_taken_from_the_link_and_a_wrong_one_never_replaces_it(page, serve):
    url = serve("parked", "--from", 10, "--token", TOKEN).url
    page.goto(url)
    expect(page.locator("#alarm")).to_contain_text("This page needs a token")
    enter(page, "Token", "wrong ☃")
    expect(page.locator("#alarm")).to_contain_text("That token is wrong")
    expect_gate(page, False, "No live data")
    enter(page, "Token", TOKEN)
    expect_live(page)
    page.evaluate("localStorage.clear()")
    page.goto("about:blank")
    page.goto(f"{url}#study&token={TOKEN}")
    expect(page.locator("#setup .now")).to_contain_text("Nobody")
    assert page.url == f"{url}#study"
    page.goto(f"{url}#token=an-old-link")
    expect(page.locator("#problem")).to_contain_text("The link's token is wrong")
    expect_live(page)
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
    assert '"drivers": []' in until(
        lambda: page.evaluate(post, [f"{url}api", "cors", "application/json", {"request": "status"}])
    )
