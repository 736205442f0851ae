"""Runs inside the virtual board: starts the host's commands, and carries their streams over one serial port.

Each message is a line: a command's number, a kind, and base64. A line that a reset cut short harms no other.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import tty
from base64 import b64decode, b64encode
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue
from typing import IO

CHUNK = 1 << 15
SEARCH_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"


def encode(number: int, kind: str, data: bytes = b"") -> bytes:
    return b"\n%d %b %b.\n" % (number, kind.encode(), b64encode(data))


def decode(line: bytes) -> tuple[int, str, bytes] | None:
    with suppress(ValueError):
        number, kind, data = line.split(b" ")
        if data.endswith(b".\n"):
            return int(number), kind.decode(), b64decode(data[:-2])
    return None


def start_thread(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class Command:
    def __init__(self, line: bytes, send: Callable[[str, bytes], None]) -> None:
        pipe = subprocess.PIPE
        self._process = subprocess.Popen(
            [b"bash", b"-c", line], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
        self._send = send
        self.input: SimpleQueue[bytes] = SimpleQueue()
        start_thread(self._feed, self._process.stdin)
        start_thread(self._watch)

    def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def _feed(self, pipe: IO[bytes]) -> None:
        with suppress(BrokenPipeError), pipe:
            for data in iter(self.input.get, b""):
                pipe.write(data)
                pipe.flush()

    def _forward(self, kind: str, pipe: IO[bytes] | None) -> None:
        assert pipe
        with pipe:
            while data := os.read(pipe.fileno(), CHUNK):
                self._send(kind, data)

    def _watch(self) -> None:
        errors = start_thread(self._forward, "errors", self._process.stderr)
        self._forward("output", self._process.stdout)
        errors.join()
        self._send("status", b"%d" % self._process.wait())
        self.input.put(b"")


def serve(port: int) -> None:
    commands: dict[int, Command] = {}
    writing = threading.Lock()

    def sender(number: int) -> Callable[[str, bytes], None]:
        def send(kind: str, data: bytes) -> None:
            with writing:
                writer.write(encode(number, kind, data))
                writer.flush()

        return send

    with open(port, "rb") as reader, open(port, "wb", closefd=False) as writer:
        sender(0)("started", b"")
        for number, kind, data in filter(None, map(decode, reader)):
            if kind == "start":
                commands[number] = Command(data, sender(number))
            elif number in commands and kind == "input":
                commands[number].input.put(data)
            elif number in commands and kind == "kill":
                commands[number].kill()


def main(pattern: str) -> None:
    os.environ.update(PATH=SEARCH_PATH, HOME="/root", LANG="C.UTF-8")
    while not (device := next(Path("/dev").glob(pattern), None)):
        time.sleep(0.1)
    port = os.open(device, os.O_RDWR | os.O_NOCTTY)
    if os.isatty(port):
        tty.setraw(port)
    serve(port)


if __name__ == "__main__":
    main(sys.argv[1])
