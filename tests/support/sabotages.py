"""For each built-in scenario, a way to break what it checks, and how it must then fail."""

from dataclasses import replace
from textwrap import dedent
from typing import NamedTuple

from driveload_tools.hil.runner import play
from driveload_tools.hil.scenario import BUILT_IN, load_scenario

USUAL_QUEUE = "/usr/sbin/sysctl net.core.rmem_max=212992"


class Sabotage(NamedTuple):
    scenario: str
    step: int | None  # that must fail, unless any may
    said: str
    python: str = ""  # run as each interpreter on the board starts
    unit: str = ""  # added to the service's
    takes: float = 0  # seconds that the step needs before its fault can show

    @property
    def source(self):
        return dedent(self.python)

    def check(self, rig, within):
        """Only the step that is to fail is hurried, so that a slow machine cannot fail an earlier one."""
        scenario = load_scenario(BUILT_IN / f"{self.scenario}.toml")
        within += self.takes
        steps = [replace(step, within=within) if n == self.step else step for n, step in enumerate(scenario.steps, 1)]
        result = play(replace(scenario, steps=tuple(steps)), rig)
        print(result.row(0))
        assert result.outcome == "failed", result
        assert result.reason.startswith(f"step {self.step} " if self.step else "step "), result
        assert self.said in result.reason, result


SENDS = Sabotage(
    "silence",
    None,
    "on the vehicle's bus: 7DF#01",
    """
    import struct
    from driveload.sources.can.socketcan import SocketLink
    read = SocketLink.read
    def ask_too(self, t):
        frames = read(self, t)
        if len(frames) and self._socket and not vars(self).get("asked"):
            self.asked = self._socket.send(struct.pack("=IB3x8s", 0x7DF, 1, b"\\x01"))
        return frames
    SocketLink.read = ask_too
    """,
)

LOCAL = [
    SENDS,
    Sabotage(
        "drive",
        2,
        'state.gate is "open"',
        """
        from driveload.engine import engine
        from driveload.core.gate import REASONS
        engine.OPEN_REASONS = REASONS
        """,
    ),
    Sabotage(
        "decoding",
        4,
        "on the board, and",
        """
        from driveload.sources.can.live import LiveBuses
        poll = LiveBuses.poll
        LiveBuses.poll = lambda self, t: (inputs := poll(self, t))._replace(frames=inputs.frames[1:])
        """,
    ),
    Sabotage(
        "link",
        4,
        'buses.main.state is "down"',
        """
        from driveload.sources.can.socketcan import UnixLink
        receive = UnixLink._receive
        UnixLink._receive = lambda self, t: (self._socket or not self._was_open) and receive(self, t)
        """,
    ),
    Sabotage(
        "gps",
        5,
        "signals.latitude.value is null",
        """
        from driveload.sources.sensors import hub
        hub.RETRY_AFTER = 10**13
        """,
    ),
    Sabotage(
        "prompts",
        4,
        "was not judged a hit",
        """
        from driveload.pdt.bench import BenchRig
        BenchRig._take = lambda *_: True
        """,
        takes=25,
    ),
    Sabotage(
        "bad-model",
        3,
        "the board took the bundle",
        """
        from driveload.bundle import container
        container.checksum = lambda content: int.from_bytes(content[12:16], "little")
        """,
    ),
    Sabotage(
        "assisted",
        6,
        'state.style.estimate.missing is ["gaze"]',
        """
        from driveload.service import samples
        samples._supply_batch = lambda *_: None
        """,
        takes=6,
    ),
]

QEMU = [
    SENDS,
    Sabotage(
        "posteriors",
        1,
        "on the board, and",
        """
        from driveload.estimators.workload import WorkloadEstimator
        set_context = WorkloadEstimator.set_context
        def one_step_out(self, *context):
            self._transitions = self._transitions + 1
            set_context(self, *context)
        WorkloadEstimator.set_context = one_step_out
        """,
    ),
    Sabotage(
        "prompts",
        4,
        "the light stays off",
        """
        from driveload.pdt.gpio import GpioRig
        GpioRig.light = lambda self, on: self._clock.now()
        """,
    ),
    Sabotage(
        "imu",
        5,
        "signals.yaw_rate.value is -",
        """
        from driveload.sources.sensors.calibration import Calibration
        from driveload.vehicles.check.physics import Watch
        Watch.follow = lambda *_: None  # or it would find the wrong sign first, and leave the value missing
        yaw_rate = Calibration.yaw_rate
        Calibration.yaw_rate = lambda self, rate: (left := yaw_rate(self, rate)) and -left
        """,
    ),
    Sabotage(
        "no-interface",
        4,
        'buses.main.state is "down"',
        """
        from driveload.sources.can.socketcan import CanLink
        CanLink._retry_after = 10**13
        """,
    ),
    Sabotage(
        "flood",
        2,
        "frames neither read nor counted as lost",
        """
        from driveload.sources.can.socketcan import CanLink
        read = CanLink.read
        def one_short(self, t):
            frames = read(self, t)
            self.dropped = max(self._reader.dropped - 1, 0)
            return frames
        CanLink.read = one_short
        """,
    ),
    Sabotage(
        "clock",
        4,
        "",  # it stops ticking, and the watchdog may or may not come first
        """
        import time
        from driveload.sources.clock import Clock
        Clock.__init__ = lambda self: setattr(self, "_start", time.time_ns())
        Clock.now = lambda self: time.time_ns() - self._start
        """,
    ),
    Sabotage(
        "full-disk",
        3,
        'recording.state is "recording"',
        """
        from driveload.storage.recorder import Recorder
        health = Recorder.health
        Recorder.health = lambda self: health(self) | {"state": "recording"}
        """,
    ),
    Sabotage("hang", 4, "rig.restarts is 0", unit="[Service]\nWatchdogSec=0\n"),
    # Last, since it outlasts the service.
    Sabotage("flood", 2, "not at least 4000", unit=f"[Service]\nExecStartPre=+{USUAL_QUEUE}\n"),
]
