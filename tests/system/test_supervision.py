import os
import socket
import subprocess
import sys

from driveload.core.records import SECOND, TICK
from driveload.service.live import systemd_watchdog


def test_ready_at_the_first_state_and_then_alive_each_second(monkeypatch, api_socket):
    monkeypatch.setenv("NOTIFY_SOCKET", str(api_socket))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, systemd_watchdog() as tell:
        assert "NOTIFY_SOCKET" not in os.environ
        tell(0, {}, b"")  # nobody is listening yet
        manager.bind(str(api_socket))
        for t in range(TICK, 3 * SECOND, TICK):
            tell(t, {}, b"")
        manager.sendto(b"end", str(api_socket))
        assert list(iter(lambda: manager.recv(99), b"end")) == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]


def test_a_new_drive_does_not_starve_the_watchdog(monkeypatch, api_socket):
    monkeypatch.setenv("NOTIFY_SOCKET", str(api_socket))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager, systemd_watchdog() as tell:
        manager.bind(str(api_socket))
        for t in 3600 * SECOND, *range(0, SECOND, TICK):
            tell(t, {}, b"")
        manager.sendto(b"end", str(api_socket))
        assert list(iter(lambda: manager.recv(99), b"end")) == [b"READY=1", b"WATCHDOG=1"]


def test_run_tells_its_manager(monkeypatch, api_socket, tmp_path):
    monkeypatch.setenv("NOTIFY_SOCKET", address := str(api_socket.with_name("notify")))
    command = [sys.executable, "-m", "driveload", "run", "--vehicle", "none", "--data", tmp_path]
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address)
        manager.settimeout(60)
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as runtime:
            try:
                assert [manager.recv(99), manager.recv(99)] == [b"READY=1", b"WATCHDOG=1"]
            finally:
                runtime.terminate()
