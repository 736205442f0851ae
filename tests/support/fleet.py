"""Boards' folders, and `pull` from them over a socket pair, which is quick enough to do hundreds of times."""

import socket
import threading
from contextlib import contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

from driveload.core.driver import Driver
from driveload.core.labels import prompt_label
from driveload.core.records import SECOND
from driveload.storage.folder import DataFolder
from driveload.storage.schema import TripHeader
from driveload.storage.sending import Sender
from driveload.storage.writer import write_whole_trip
from driveload_tools.fleet.pull import Puller
from support.driving import cruising, span_of


def record(board, driver, seconds=20):
    """Every drive has the same inputs, so nothing but its id tells it from another."""
    with DataFolder(board) as folder:
        path = folder.new_trip_path()
    header = TripHeader(driver=Driver(driver), started=datetime(2026, 1, 1, tzinfo=UTC).isoformat())
    labels = [prompt_label(at * SECOND, high=at == 15) for at in (5, 15) if at < seconds]
    write_whole_trip(path, header, [span_of(cruising(seconds))], labels)
    return path


class _Boards:
    """In place of ssh. A host is a data folder."""

    def __init__(self, sender):
        self._sender = sender

    @contextmanager
    def run(self, host, *_):
        ours, theirs = socket.socketpair()
        with ours, theirs, ours.makefile("rb") as replies, theirs.makefile("rwb") as talk:
            serving = threading.Thread(target=self._sender(DataFolder(host, visitor=True), talk, talk).serve)
            serving.start()
            try:
                yield SimpleNamespace(send=ours.sendall, read=replies.read, read_line=replies.readline, finish=bool)
            finally:
                ours.shutdown(socket.SHUT_WR)
                serving.join()


class ReleasedSender(Sender):
    """As the first release's, which lists no ids."""

    def _list(self):
        return {
            "trips": [{key: trip[key] for key in ("name", "pulled", "edition")} for trip in super()._list()["trips"]]
        }


def pull(board, study, sender=Sender):
    """The summary, without its megabytes."""
    study.mkdir(exist_ok=True)
    return Puller(study, _Boards(sender), bool).pull(str(board)).partition(" (")[0]
