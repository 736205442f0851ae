"""A real runtime in a process of its own, and plain clients of it."""

import http.client
import json
import re
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

from driveload.api.protocol import LATE_S

TOKEN = "k3J9-vQ2xLp7_Zr8TbW4"
PARKED = {"speed": 0, "steering_angle": 0, "accelerator": 0, "gear": "park"}


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


def write_table(path, gears):
    """A second in each of `gears`, changing at x.3 s. The gate opens in park, and holds while the car reverses."""
    by_tick = (gears[(tick - 3) // 10] for tick in range(10 * len(gears)))
    rows = [f"{tick / 10},{3 * (gear == 'reverse')},0,0,{gear}\n" for tick, gear in enumerate(by_tick)]
    path.write_text("t,speed,steering_angle,accelerator,gear\n" + "".join(rows))
    return path


@contextmanager
def runtime(*words, program=("-m", "driveload")):
    """Yields once it is serving. Unless the test has ended it, SIGTERM must end it cleanly."""
    command = [sys.executable, *map(str, (*program, *words))]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            said = ""
            while not (path := re.search(r"socket is (.*)\n", said)):
                line = process.stderr.readline()
                assert line, said
                said += line
            port = re.search(r"http://\S+:(\d+)/", said)
            yield SimpleNamespace(process=process, said=said, path=Path(path[1]), port=port and int(port[1]))
            if process.poll() is None:
                process.send_signal(signal.SIGCONT)
                process.terminate()
                assert process.wait(30) == 0, process.stderr.read()
            assert "Traceback" not in process.stderr.read()
        finally:
            process.kill()


def serve(table, *words):
    return runtime("replay", table, "--serve", "--http", 0, *words)


def memory(process):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024


class Line:
    """A client of the socket, as one in any language would be."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(str(path))
        self.socket.settimeout(30)
        self._file = self.socket.makefile("rb")

    def send(self, request, **fields):
        self.socket.sendall(json.dumps({"request": request, **fields}).encode() + b"\n")

    def read(self):
        line = self._file.readline()
        return json.loads(line) if line else None

    def __call__(self, request, **fields):
        self.send(request, **fields)
        return self.read()

    def state(self):
        """A runtime that a busy machine has held up gives none for a moment."""
        return until(lambda: self("ask")["state"])

    def unbroken_states(self, count):
        """A subscriber's first so many in a row for which neither it nor the runtime was held up."""
        states = []
        for line in islice(iter(self.read, None), 20 * count):
            if line["type"] != "state":
                states = []
            elif states and line["clock"] - states[-1]["clock"] > LATE_S / 2:
                states = [line]
            else:
                states.append(line)
            if len(states) == count:
                return states
        raise AssertionError("the states never came steadily")

    def close(self):
        self._file.close()
        self.socket.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


def fetch(port, body='{"request": "ask"}', headers=(), method="POST", path="/api"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=30)
    connection.request(method, path, body, {"Content-Type": "application/json", **dict(headers)})
    with connection.getresponse() as response:
        return SimpleNamespace(status=response.status, headers=response.headers, text=response.read().decode())


@contextmanager
def crowd(path):
    """Fifty clients, of which all but ten misbehave. Those that are sent away come back. Yields the ten."""
    subscribe = b'{"request": "subscribe"}\n'
    habits = {  # what it sends again and again, and whether it reads
        (subscribe, False),
        (b'{"request": "status"}\n' * 200, False),
        (b'{"request": "history"}\n{"request": "submit"}\n' * 100, True),
        (b"\xff\x00 rubbish\n" + b"[" * 5000 + b'\n{"request": "staus"}\n', True),
        (b"x" * 65536, True),
    }
    done = threading.Event()

    def connect():
        sock = socket.socket(socket.AF_UNIX)
        sock.connect(str(path))
        sock.setblocking(False)
        return sock

    def pester():
        clients = [[connect(), *habit] for habit in habits for _ in range(8)]
        while not done.wait(0.005):
            for client in clients:
                sock, words, reads = client
                try:
                    with suppress(BlockingIOError):
                        sock.send(words)
                    with suppress(BlockingIOError):
                        if reads and not sock.recv(1 << 20):
                            raise ConnectionError
                except OSError:
                    sock.close()
                    client[0] = connect()
        for sock, _, _ in clients:
            sock.close()

    with ExitStack() as stack:
        good = [stack.enter_context(Line(path)) for _ in range(10)]
        thread = threading.Thread(target=pester)
        thread.start()
        stack.callback(thread.join)
        stack.callback(done.set)
        yield good
