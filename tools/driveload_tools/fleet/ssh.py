"""Running driveload on boards through the user's own ssh program, with its configuration, keys and known hosts."""

import re
import shlex
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from driveload.bundle.loading import CHANGES, Bundle
from driveload.core.errors import UserError

_PIECE = 32 << 10
_LAST_WORDS = 600  # bytes of the other end's standard error
_NOT_RUNNABLE = (126, 127)  # a shell's statuses
# By what OpenSSH says. The first that fits is given.
_MENDS = {
    "has changed and you have requested": "a new image has a new key, so if you wrote one, run ssh-keygen -R NAME",
    "Host key verification failed": "log in once with ssh, to check the board's key and accept it",
    "Permission denied (": "name the runtime's user, as in driveload@HOST, and see that the board has your key",
}

# ssh hands a host's name to the shell of a ProxyCommand, so it may have nothing that a shell acts on.
_IPV6 = r"[\da-f]*:[\da-f]*:[\da-f:.]*(?:%\w+)?"
_HOST = re.compile(
    rf"(?:ssh://)?(?P<user>\w[\w.+@-]*@)?(?:(?P<name>\w[\w.+-]*|\[{_IPV6}\])(?::(?P<port>\d+))?|(?P<bare>{_IPV6}))",
    re.ASCII | re.IGNORECASE,
)
# As sftp does, this sets aside what a host's entry in ssh_config has for logins: a terminal would change the bytes,
# a RemoteCommand refuses ours, and a forwarded port may be taken. A shared connection must not end with ours.
_NO_LOGIN = (
    *("-oRequestTTY=no", "-oRemoteCommand=none", "-oPermitLocalCommand=no", "-oControlMaster=no"),
    *("-oClearAllForwardings=yes", "-oForwardAgent=no", "-oForwardX11=no"),
)


class BrokenLinkError(UserError):
    """Nothing more can be done with this board."""


class Link:
    """The standard input and output of one command on a board. A stop or a long silence ends it."""

    def __init__(
        self, process: "subprocess.Popen[bytes]", errors: IO[bytes], patience: float, stopping: threading.Event
    ) -> None:
        assert process.stdin
        assert process.stdout
        self._process, self._input, self._output, self._errors = process, process.stdin, process.stdout, errors
        self._patience, self._stopping = patience, stopping
        self._waiting_since: float | None = None
        self._timed_out = False
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def send(self, content: bytes | memoryview) -> None:
        try:
            for start in range(0, len(content), _PIECE):
                with self._waiting():
                    self._input.write(content[start : start + _PIECE])
                    self._input.flush()
        except OSError:
            raise self._failure() from None

    def read(self, size: int) -> bytes:
        content = bytearray()
        while len(content) < size:
            with self._waiting():
                piece = self._output.read(min(size - len(content), _PIECE))
            if not piece:
                raise self._failure()
            content += piece
        return bytes(content)

    def read_line(self, limit: int) -> bytes:
        line = bytearray()
        while not line.endswith(b"\n"):
            with self._waiting():
                piece = self._output.readline(_PIECE)
            if not piece:
                raise self._failure()
            line += piece
            if len(line) > limit:
                raise BrokenLinkError(f"it sent a line of over {limit} bytes, which driveload does not")
        return bytes(line)

    def finish(self) -> str:
        """The rest of the output, once the command has ended well."""
        with self._waiting():
            self._end_input()
            output = self._output.read(_PIECE)
            if self._process.wait() == 0:
                return output.decode(errors="replace")
        raise self._failure()

    def close(self) -> None:
        self._closed.set()
        self._process.kill()
        self._end_input()

    def _end_input(self) -> None:
        with suppress(OSError):
            self._input.close()

    @contextmanager
    def _waiting(self) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        try:
            yield
        finally:
            self._waiting_since = None

    def _watch(self) -> None:
        while not self._closed.wait(min(self._patience / 4, 1)):
            if (since := self._waiting_since) and time.monotonic() - since > self._patience:
                self._timed_out = True
            if self._timed_out or self._stopping.is_set():
                self._process.kill()

    def _failure(self) -> BrokenLinkError:
        with self._waiting():
            self._end_input()
            status = self._process.wait()
        if self._timed_out:
            return BrokenLinkError(f"no answer for {self._patience:g} s; try again, or give a longer --timeout")
        reply = last_words(self._errors) or f"the connection ended early, with status {status}"
        if status in _NOT_RUNNABLE:
            reply += "; a command over ssh gets a short PATH, so say where driveload is with --remote PATH"
        return BrokenLinkError(reply)


def last_words(errors: IO[bytes]) -> str:
    """From the standard error of ssh, which has that of the board's command too."""
    errors.seek(max(errors.seek(0, 2) - _LAST_WORDS, 0))
    lines = [line.strip() for line in errors.read().decode(errors="replace").splitlines() if line.strip()]
    if ours := [line for line in lines if line.startswith("driveload: ")]:
        return ours[-1].removeprefix("driveload: ")
    reply = "; ".join(line.rstrip(".") for line in lines[-2:])
    return next((f"{reply}; {mend}" for sign, mend in _MENDS.items() if sign in reply), reply)


@dataclass(frozen=True, slots=True)
class Ssh:
    program: Sequence[str]
    remote: Sequence[str]  # the words that run driveload on a board
    options: Sequence[str]  # for each command there
    patience: float  # the seconds that a board may be silent
    stopping: threading.Event = field(default_factory=threading.Event)  # after Ctrl-C, no board is waited for

    @contextmanager
    def run(self, host: str, *words: str) -> Iterator[Link]:
        command = ssh_command(self.program, host, [*self.remote, *words, *self.options])
        with TemporaryFile() as errors:
            try:
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors)
            except OSError as error:
                raise UserError(f"cannot run {command[0]} ({error.strerror}); install OpenSSH, or give --ssh") from None
            with process, closing(Link(process, errors, self.patience, self.stopping)) as link:
                yield link


def ssh_command(program: Sequence[str], host: str, remote: Sequence[str]) -> list[str]:
    """The user's own options come first, so they hold. Every remote word is quoted for the board's shell."""
    options = _NO_LOGIN if Path(program[0]).stem == "ssh" else ()
    words = [f".{word[1:]}" if word.startswith("~/") else word for word in remote]  # the shell starts at home
    return [*program, *options, *destination(host), shlex.join(words)]


def destination(host: str) -> list[str]:
    """As ssh's arguments. It takes a port only in a URI, and an IPv6 address only outside one, without brackets."""
    if len(host) > 300 or not (parts := _HOST.fullmatch(host)):
        raise UserError(f"{host!r} is not a host; write one like car1, pi@192.168.4.1 or ssh://pi@car1:2222")
    port = ["-p", parts["port"]] if parts["port"] else []
    return [*port, (parts["user"] or "") + (parts["bare"] or parts["name"].strip("[]"))]


def as_root(host: str) -> str:
    """On the card, the same keys let in root and the runtime's user."""
    return "root@" + re.sub(r"(?i)^ssh://", "", host).rpartition("@")[2]


def push(bundle: Bundle, ssh: Ssh, host: str) -> str:
    """What the board says of it."""
    with ssh.run(host, "install", "-") as link:
        link.send(bundle.content)
        reply = [line for line in link.finish().splitlines() if bundle.checksum in line]
    if not reply:
        raise UserError("it did not confirm the bundle, so what ran there was not driveload; check --remote")
    if CHANGES in reply[-1]:
        return reply[-1]
    roles = ", ".join(dict.fromkeys(model.role for model in bundle.models))
    return f"{reply[-1]}; its driveload is too old to say what it had before, and it now has only: {roles}"
