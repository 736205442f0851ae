"""Reaching the virtual board's own ssh server, though the guest has no network.

with Login() as login, VirtualBoard(boot_files=login.boot_files) as board:
    subprocess.run([*login.ssh(board), "driveload@board", "driveload status"])
"""

import socket
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from driveload_tools.image.agent import CHUNK, start_thread
from driveload_tools.image.host import call

# Within the guest, to its own loopback.
_RELAY = "exec 3<>/dev/tcp/127.0.0.1/22 4<&0; cat <&4 >&3 2>&- & cat <&3; kill $!"


class Login:
    """A new key, and a port on this machine's loopback. The board's host key must stay the same."""

    def __enter__(self):
        self._folder = TemporaryDirectory()
        self._key = Path(self._folder.name) / "key"
        call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self._key)
        self.boot_files = {"key.pub": self._key.with_suffix(".pub").read_bytes()}
        self._listener = socket.create_server(("127.0.0.1", 0))
        start_thread(self._accept)
        return self

    def __exit__(self, *_):
        with self._listener:
            self._listener.shutdown(socket.SHUT_RDWR)
        self._folder.cleanup()

    def ssh(self, board):
        """The command, up to the host. Any host's name leads to `board`."""
        self._board = board
        options = {
            "HostName": "127.0.0.1",
            "Port": self._listener.getsockname()[1],
            "IdentityFile": self._key,
            "IdentitiesOnly": "yes",
            "BatchMode": "yes",
            "StrictHostKeyChecking": "accept-new",
            "UserKnownHostsFile": self._key.with_name("known_hosts"),
        }
        return ["ssh", "-T", "-Fnone", *(f"-o{key}={value}" for key, value in options.items())]

    def _accept(self):
        with suppress(OSError):
            while True:
                start_thread(self._relay, self._listener.accept()[0])

    def _relay(self, client):
        with client, self._board.start(_RELAY) as relay:
            inward = start_thread(_copy, client, relay.stream)
            _copy(relay.stream, client)
            inward.join()


def _copy(source, sink):
    with suppress(OSError):
        while data := source.recv(CHUNK):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
