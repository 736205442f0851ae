"""All the configured sensors as one source of samples and health events."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pkgutil import resolve_name
from typing import Any

from driveload.core.channels import Channels
from driveload.core.errors import UserError, suggest
from driveload.core.records import SECOND, Event, Inputs
from driveload.sources.clock import Clock
from driveload.sources.sensors.device import Device, Stamped, Surroundings
from driveload.sources.sensors.reader import Reader
from driveload.sources.sensors.settings import Sensors
from driveload.sources.sensors.stamps import in_order
from driveload.vehicles.model import Vehicle

log = logging.getLogger(__name__)

# Each table of the configuration, and its device. The earlier has the first claim to a channel.
DEVICES = {
    "adc": "ads1115:Ads1115",
    "serial": "line_sensor:LineSensor",
    "lsl": "lsl.stream:LslStream",
    "gps": "gps:Gps",
    "imu": "imu:Imu",
}
_NOTHING = Inputs()


class Hub:
    def __init__(self, readers: Sequence[Reader], around: Surroundings, measures_speed: bool) -> None:
        self._readers, self._around = readers, around
        self._wants_speed = bool(readers) and not measures_speed
        self._t = 0

    def poll(self, t: int) -> Inputs:
        """The new samples stamped up to `t`, in order, with any markers and changes of health. Never waits."""
        if not self._readers:
            return _NOTHING
        self._t = t
        events: list[Event] = []
        samples = in_order([part for reader in self._readers for part in reader.poll(t, events)])
        return Inputs(samples=samples, events=tuple(events))

    def observe(self, speed_kmh: float | None) -> None:
        """The bus's speed as of the last poll, or None while it is missing. The IMU learns from it."""
        if self._wants_speed:
            self._around.travel["speed"] = None if speed_kmh is None else Stamped(self._t, speed_kmh)

    def utc(self) -> float | None:
        """Unix time by the GPS, kept on through any loss of its fix. None before the first."""
        zero = self._around.utc_at_zero
        return None if zero is None else zero + self._around.clock.now() / SECOND

    def health(self) -> list[dict[str, Any]]:
        return [reader.health() for reader in self._readers]


@contextmanager
def open_sensors(settings: Sensors, channels: Channels, vehicle: Vehicle | None, clock: Clock) -> Iterator[Hub]:
    """A device that is absent is waited for."""
    channels = channels.as_declared()
    around = Surroundings(clock, channels)
    owners = {signal.channel.name: "the vehicle profile" for signal in vehicle.signals} if vehicle else {}
    devices = dict(_devices(settings, around))
    for name, device in devices.items():
        _claim(name, device, owners, channels, settings.origin)
    with ExitStack() as stack:
        readers = [
            stack.enter_context(closing(Reader(name, device, around)))
            for name, device in devices.items()
            if device.channels or not device.gives_way
        ]
        yield Hub(readers, around, any("speed" in device.channels for device in devices.values()))


def _devices(settings: Sensors, around: Surroundings) -> Iterator[tuple[str, Device]]:
    for kind, maker in DEVICES.items():
        given = getattr(settings, kind) or ()
        tables = given if isinstance(given, tuple) else (given,)
        for number, table in enumerate(tables, 1):
            yield f"{kind} {number}" if len(tables) > 1 else kind, resolve_name(f"{__package__}.{maker}")(table, around)


def _claim(name: str, device: Device, owners: dict[str, str], channels: Channels, origin: str) -> None:
    """One channel has one source."""
    if device.gives_way:
        device.channels = tuple(each for each in device.channels if each not in owners and channels[each].name == each)
        if not device.channels:
            log.warning("%s [%s]: not used, since each of its channels has another source", origin, name)
    for channel in device.channels:
        if channel not in channels:
            raise UserError(
                f"{origin} [{name}]: unknown channel {channel!r}. Declare one of your own in a table "
                f"[channels.NAME] with its 'unit'; otherwise, {suggest(channel, channels.names)}"
            )
        if owner := owners.get(channels[channel].name):
            raise UserError(f"{origin} [{name}]: '{channel}' already comes from {owner}; keep one source")
        owners[channels[channel].name] = f"[{name}]"
