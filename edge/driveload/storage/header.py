"""What a trip says of itself: all that a replay needs besides the inputs and the bundles."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from driveload.core.channels import Channel, Channels, declared
from driveload.core.driver import Driver
from driveload.storage.schema import checked_driver

AMENDED = "amended"  # in the header's notes: a list of {"at": wall time, "was": {field: value}}
ID_LENGTH = 20
ID_PATTERN = f"[0-9a-f]{{{ID_LENGTH}}}"

_OPTIONAL_TEXT = (str, type(None))
_PLAIN: dict[str, type | tuple[type, ...]] = {
    "vehicle": _OPTIONAL_TEXT,
    "origin": str,
    "condition": _OPTIONAL_TEXT,
    "phase": str,
    "started": _OPTIONAL_TEXT,
    "settings": dict,
    "notes": dict,
}


@dataclass(frozen=True, slots=True)
class TripHeader:
    vehicle: str | None = None  # the profile's TOML
    channels: Channels = field(default_factory=Channels)
    driver: Driver = field(default_factory=Driver)  # as the drive began
    origin: str = "car"  # or "replay", "simulated", "imported"
    condition: str | None = None
    phase: str = "main"  # or "practice"
    started: str | None = None  # wall time, which is only a label
    settings: Mapping[str, Any] = field(default_factory=dict)  # the configuration in force, as plain JSON
    notes: Mapping[str, Any] = field(default_factory=dict)
    drive_ids: tuple[str, ...] = field(default=(), compare=False)  # `drive_ids.ids_of` has them for any trip

    def to_json(self) -> dict[str, Any]:
        # The built-in channels are listed too, since a later release may have more of them.
        keys = [each.name for each in fields(Channel)]  # `asdict` would copy deeply, which is slow
        channels = [{key: getattr(channel, key) for key in keys} for channel in self.channels]
        others = {"channels": channels, "driver": self.driver.to_json(), "drive_ids": list(self.drive_ids)}
        return {key: getattr(self, key) for key in _PLAIN} | others

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "TripHeader":
        plain = {key: _typed(data, key, kind) for key, kind in _PLAIN.items()}
        channels = Channels(listed_channels(data))
        ids = tuple(data.get("drive_ids", ()))
        if not all(re.fullmatch(ID_PATTERN, each) for each in ids):
            raise ValueError("'drive_ids' has something that is not an id")
        return cls(channels=channels, driver=checked_driver(data["driver"]), drive_ids=ids, **plain)


def listed_channels(data: Mapping[str, Any]) -> list[Channel]:
    """In the order that the stored samples number them."""
    return [declared(_channel(entry)) for entry in data["channels"]]


def _channel(data: Mapping[str, Any]) -> Channel:
    if abs(_typed(data, "decimals", int)) > 18:
        raise ValueError("'decimals' is out of range")
    limits = None
    if data["limits"] is not None:
        lowest, highest = map(float, data["limits"])
        limits = lowest, highest
    states = {name: int(value) for name, value in _typed(data, "states", dict).items()}
    return Channel(_typed(data, "name", str), _typed(data, "unit", str), data["decimals"], limits, states)


def _typed(data: Mapping[str, Any], key: str, kind: type | tuple[type, ...]) -> Any:
    if not isinstance(data[key], kind):
        raise TypeError(f"'{key}' has the wrong type")
    return data[key]
