"""The host's end of the serial port that leads to the virtual board's agent."""

import socket
import threading
from contextlib import suppress
from itertools import count
from queue import SimpleQueue
from typing import Self

from driveload.core.errors import UserError
from driveload_tools.image.agent import CHUNK, decode, encode, start_thread


class BoardError(UserError):
    """The virtual board did not do what was asked of it."""


class Process:
    """A command in the guest. `stream` is a socket to its standard input and from its standard output.

    The stream ends when the command does, or the board resets. `stream.shutdown(SHUT_WR)` ends the command's input.
    """

    def __init__(self, link: "Link", number: int, command: str) -> None:
        self.command = command
        self.errors = b""
        self.status: int | None = None
        self.stream, self._inner = socket.socketpair()
        self._link, self._number = link, number
        self._output: SimpleQueue[bytes] = SimpleQueue()
        self._ended = threading.Event()

    def wait(self, timeout: float) -> int:
        if not self._ended.wait(timeout):
            raise BoardError(f"still running after {timeout:g} s: {self.command}")
        if self.status is None:
            raise BoardError(f"the board stopped during: {self.command}")
        return self.status

    def close(self) -> None:
        """Kills the command and its children, if they are still running."""
        if not self._ended.is_set():
            self._link.send(self._number, "kill")
        self.stream.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def begin(self) -> None:
        self._link.send(self._number, "start", self.command.encode())
        start_thread(self._carry)

    def take(self, kind: str, data: bytes) -> None:
        if kind == "output":
            self._output.put(data)
        elif kind == "errors":
            self.errors += data
        else:
            self.status = int(data) if data else None
            self._ended.set()
            self._output.put(b"")

    def _carry(self) -> None:
        with self._inner:
            outward = start_thread(self._carry_output)
            with suppress(OSError):
                while data := self._inner.recv(CHUNK):
                    self._link.send(self._number, "input", data)
            self._link.send(self._number, "input")
            outward.join()

    def _carry_output(self) -> None:
        with suppress(OSError):
            for data in iter(self._output.get, b""):
                self._inner.sendall(data)
            self._inner.shutdown(socket.SHUT_WR)


class Link:
    def __init__(self, port: socket.socket) -> None:
        self.started = False  # whether the agent has, so the board
        self.closed = False
        self._port = port
        self._numbers = count(1)
        self._running: dict[int, Process] = {}
        self._writing = threading.Lock()
        start_thread(self._read)

    def start(self, command: str) -> Process:
        number = next(self._numbers)
        process = self._running[number] = Process(self, number, command)
        process.begin()
        if self.closed:
            self.abandon()
        return process

    def send(self, number: int, kind: str, data: bytes = b"") -> None:
        with self._writing, suppress(OSError):
            self._port.sendall(encode(number, kind, data))

    def abandon(self) -> None:
        """Ends the commands that a reset or a power cut has taken with it."""
        with suppress(KeyError):
            while True:
                self._running.popitem()[1].take("status", b"")

    def _read(self) -> None:
        with suppress(OSError), self._port, self._port.makefile("rb") as lines:
            for number, kind, data in filter(None, map(decode, lines)):
                if kind == "started":
                    self.abandon()
                    self.started = True
                elif process := self._running.pop(number, None) if kind == "status" else self._running.get(number):
                    process.take(kind, data)
        self.closed = True
        self.abandon()
