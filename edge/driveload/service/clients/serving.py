"""Joins the API's server to a runtime."""

import gc
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from driveload.api.addresses import Page, socket_path
from driveload.api.doors import Door, page_door, socket_door
from driveload.api.server import Server
from driveload.core.records import SECOND
from driveload.core.state import State
from driveload.service.clients.backend import Backend
from driveload.service.clients.requests import answer
from driveload.sources.clock import Clock


@contextmanager
def open_doors(path: Path | None, page: Page | None, show_token: bool = False) -> Iterator[list[Door]]:
    """Open these before the runtime, so that an address in use leaves no empty trip."""
    with ExitStack() as stack:
        doors = [stack.enter_context(page_door(page, show_token))] if page else []
        if sys.platform != "win32":
            doors.append(stack.enter_context(socket_door(socket_path(path))))
        yield doors


@contextmanager
def serving(backend: Backend, doors: Sequence[Door]) -> Iterator[None]:
    with closing(Server(doors, partial(answer, backend), backend.messages.client_left)) as server:

        def wait(clock: Clock, t: int) -> None:
            backend.due = time.monotonic() + (t - clock.now()) / SECOND
            if hasattr(backend, "state"):
                server.serve_until(backend.due)
            clock.sleep_until(t)
            if backend.is_behind() and backend.messages.any_waiting():
                # The ticks that were missed are of the past, so they must not say that now is a good moment.
                backend.runtime.command("speaking", {"lasts": (clock.now() - t) / SECOND})

        def publish(t: int, state: State, line: bytes) -> None:
            if server.connections and not backend.is_behind():
                gist, now = (state["gate"], state["workload"]["level"]), time.monotonic()
                # A drive's first state is made between ticks, before the next is due.
                line = b'{"type": "state", "clock": %.4f, %b' % (min(backend.due, now), line[1:])
                for connection in server.connections:
                    connection.offer_state(t, gist, line, now)
            backend.update(t, state)

        backend.status["clients"] = lambda: sum(one.close_by is None for one in server.connections)
        gc.freeze()  # or a full collection, which busy clients bring on, would walk every module within one tick
        backend.runtime.wait = wait
        backend.runtime.sinks.insert(0, publish)
        yield
