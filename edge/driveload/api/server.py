"""Serves clients on the engine's own thread, between ticks: so a hung engine answers nothing.

Clients take turns, a request at a time, and the clock is read after each turn: so none can make a tick late.
"""

import errno
import os
import socket
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from http import HTTPStatus
from pathlib import Path
from selectors import EVENT_READ, EVENT_WRITE, DefaultSelector

from driveload.api.connection import Connection, LineConnection
from driveload.api.protocol import (
    MAX_CLIENTS,
    PATIENCE_S,
    REQUESTS_PER_SECOND,
    Json,
    NotYetError,
    Page,
    RefusedError,
    parse_request,
)
from driveload.core.errors import UserError

ANSWERS_PER_TICK = 300  # bounds what the engine and the trip must take at once; the rest wait a tick
_BACKLOG = 512
_WHEN_LATE_S = 0.002
_ACCEPTS_AT_ONCE = 8
_REFUSALS_BEFORE_REST = 3


@dataclass(frozen=True, slots=True)
class Listener:
    server: socket.socket
    admit: Callable[[socket.socket], Connection]
    notice: str  # tells the user where it is


@contextmanager
def socket_listener(path: Path) -> Iterator[Listener]:
    with socket.socket(socket.AF_UNIX) as server:
        try:
            if not path.parent.exists():
                path.parent.mkdir(0o750, parents=True)
            _clear(path)
            server.bind(str(path))
            path.chmod(0o660)  # nobody can connect before it listens
            server.listen(_BACKLOG)
        except OSError as error:
            raise UserError(f"{path}: cannot be the API's socket ({error.strerror}); give another --socket") from None
        ours = path.stat()
        try:
            yield Listener(server, LineConnection, f"the API's socket is {path}")
        finally:
            with suppress(OSError):
                if os.path.samestat(ours, path.stat()):
                    path.unlink()


def _clear(path: Path) -> None:
    """Removes a socket that a killed runtime left behind."""
    if not path.exists():
        return
    if not path.is_socket():
        raise UserError(f"{path}: it is there already and is not a socket; give another --socket")
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        result = probe.connect_ex(str(path))
    if result in (0, errno.EAGAIN):
        raise UserError(f"{path}: another driveload is serving here; stop it, or give another --socket")
    if result != errno.ECONNREFUSED:
        raise OSError(result, os.strerror(result))
    path.unlink()


@contextmanager
def page_listener(page: Page, show_token: bool = False) -> Iterator[Listener]:
    from driveload.api.web import Site, WebConnection

    family = socket.AF_INET6 if ":" in page.host else socket.AF_INET
    try:
        server = socket.create_server((page.host, page.port), family=family, backlog=_BACKLOG)
    except OSError as error:
        raise UserError(
            f"cannot serve {page.url()} ({os.strerror(error.errno or 0)}); choose another address or port"
        ) from None
    with server:
        page = replace(page, port=server.getsockname()[1])
        yield Listener(server, partial(WebConnection, site=Site(page)), f"the page is at {page.url(show_token)}")


class Server:
    def __init__(
        self,
        listeners: Iterable[Listener],
        answer: Callable[[Json, Connection], Json],
        left: Callable[[Connection], None],
        connections: dict[Connection, Listener],
    ) -> None:
        """It keeps `connections` up to date, for whoever reports on them."""
        self._answer, self._left = answer, left
        self._selector = DefaultSelector()
        self.connections = connections
        self._watched: dict[Connection, int] = {}
        self._turns: dict[Connection, None] = {}  # an ordered set
        self._answers = 0
        for listener in listeners:
            listener.server.setblocking(False)
            self._selector.register(listener.server, EVENT_READ, listener)

    def serve_until(self, due: float) -> None:
        """`due` is on the monotonic clock. If it has passed, clients still get a moment."""
        limit = max(due, time.monotonic() + _WHEN_LATE_S)
        self._answers = 0
        # Everyone gets a turn: those that were resting go on, and those that have gone or timed out are found.
        self._turns.update(dict.fromkeys(self.connections))
        while True:
            for key, _ in self._selector.select(0 if self._turns else due - time.monotonic()):
                if isinstance(key.data, Listener):
                    self._accept(key.data)
                elif key.data in self.connections:
                    self._turns[key.data] = None
            for connection in list(self._turns):
                del self._turns[connection]
                self._attend(connection)
                if time.monotonic() >= limit:
                    return
            if time.monotonic() >= due:
                return

    def close(self) -> None:
        for connection in self.connections:
            connection.socket.close()
        self._selector.close()

    def _accept(self, listener: Listener) -> None:
        for _ in range(_ACCEPTS_AT_ONCE):
            try:
                connection = listener.admit(listener.server.accept()[0])
            except OSError:
                return
            others = [other for other, its_listener in self.connections.items() if its_listener is listener]
            if len(others) >= MAX_CLIENTS:
                leaver = _least_missed(others)
                why = f"there is room for {MAX_CLIENTS} clients, and this one's place went to a newcomer"
                _refuse(leaver, RefusedError(why, HTTPStatus.TOO_MANY_REQUESTS))
                self._drop(leaver)
            self.connections[connection] = listener
            self._turns[connection] = None

    def _attend(self, connection: Connection) -> None:
        if connection.outbox:
            connection.flush()
        # No request is taken from a client that has not read its last reply, so replies cannot pile up.
        reading = False
        if connection.close_by is None and not connection.outbox:
            try:
                reading = self._take_turn(connection)
            except RefusedError as error:
                _refuse(connection, error)
                connection.finish()
        if connection.close_by is not None:
            self._left(connection)
            if self._has_closed(connection, connection.close_by):
                self._drop(connection)
                return
        self._watch(connection, EVENT_WRITE if connection.outbox else EVENT_READ if reading else 0)

    def _take_turn(self, connection: Connection) -> bool:
        """Says whether more input should wake it before the next tick."""
        if self._answers >= ANSWERS_PER_TICK:
            return False
        now = time.monotonic()
        line, since = connection.postponed or (connection.next_request(), now)
        if line is None and not connection.ended:
            connection.receive()
            line = connection.next_request()
        if line is None:
            if connection.is_done():
                connection.finish()
        elif self._handle(connection, line, since, now):
            self._turns[connection] = None
        else:
            return False
        return not connection.ended

    def _handle(self, connection: Connection, line: bytes, since: float, now: float) -> bool:
        """Says whether the client may go on, or must rest until the next tick."""
        within_rate = connection.count_request(now)
        connection.postponed = label = None
        try:
            request = parse_request(line)
            label = request.pop("id", None)
            if not within_rate:
                raise RefusedError(f"more than {REQUESTS_PER_SECOND} requests a second", HTTPStatus.TOO_MANY_REQUESTS)
            connection.reply(
                {"type": "reply", "id": label, "clock": round(now, 4), **self._answer(request, connection)}
            )
        except RefusedError as error:
            if isinstance(error, NotYetError) and now - since < PATIENCE_S:
                connection.postponed = line, since
                return False
            _refuse(connection, error, label)
            connection.refusals += 1
        else:
            connection.useful_at, connection.refusals = now, 0
            self._answers += 1
        return within_rate and connection.refusals < _REFUSALS_BEFORE_REST

    def _has_closed(self, connection: Connection, close_by: float) -> bool:
        """Says goodbye once the outbox is empty, and discards a little input until the client has heard it."""
        if not connection.outbox:
            with suppress(OSError):
                connection.socket.shutdown(socket.SHUT_WR)
            connection.receive()
            connection.inbox.clear()
        return (connection.ended and not connection.outbox) or time.monotonic() > close_by

    def _watch(self, connection: Connection, events: int) -> None:
        before = self._watched.pop(connection, 0)
        if events:
            self._watched[connection] = events
        if before and before != events:
            self._selector.unregister(connection.socket)
        if events and before != events:
            self._selector.register(connection.socket, events, connection)

    def _drop(self, connection: Connection) -> None:
        self._left(connection)
        self._watch(connection, 0)
        self._turns.pop(connection, None)
        del self.connections[connection]
        connection.socket.close()


def _refuse(connection: Connection, error: RefusedError, label: object = None) -> None:
    connection.reply({"type": "error", "id": label, "error": str(error)}, error.status)


def _least_missed(connections: list[Connection]) -> Connection:
    """The longest idle of those that wait for nothing or do not read; else the newest of the greediest peer."""
    if idle := [one for one in connections if one.lagging or one.outbox or not one.listening]:
        return min(idle, key=lambda one: (one.close_by is None, one.useful_at))
    places = Counter(one.peer for one in connections)
    return max(reversed(connections), key=lambda one: places[one.peer])
