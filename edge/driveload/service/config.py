"""The runtime's settings, from a TOML file and the command line. docs/reference/running.md lists them."""

import json
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

from driveload.core.channels import LATER, Channel, Channels, notice_renamed
from driveload.core.driver import Assignment, one_line
from driveload.core.errors import UserError
from driveload.core.gate import GateSettings, read_gate
from driveload.core.labels import PROFILES
from driveload.core.settings import Section, read_text
from driveload.core.state import ROADS
from driveload.engine.engine import FILTERS
from driveload.estimators.base import Options
from driveload.estimators.pdt.protocols import PHASES
from driveload.estimators.table import ROLES
from driveload.vehicles.model import Vehicle
from driveload.vehicles.profile import channel_of, load_vehicle

if TYPE_CHECKING:
    from driveload.api.protocol import Page
    from driveload.pdt.settings import PdtSettings
    from driveload.sinks.can_out import CanOutSettings
    from driveload.sinks.voice import VoiceSettings
    from driveload.sources.sensors.settings import Sensors

SYSTEM_FILE = Path("/etc/driveload/driveload.toml")
RATES = (1, 2, 5, 10)
NO_BUS = "none"  # as the vehicle, where sensors or clients supply every sample


@dataclass(frozen=True, slots=True)
class Config:
    vehicle: str | None = None
    interface: tuple[str, ...] = ()
    model: Path | None = None
    filter: str | None = None
    use: dict[str, str] = field(default_factory=dict)  # by role: a model's name, or "off"
    gate: dict[str, Any] = field(default_factory=dict)  # those of `GateSettings` that were given
    driver: str | None = None
    condition: str | None = None
    phase: str | None = None
    map: Path | None = None
    road: str | None = None
    profile: str | None = None
    data: Path | None = None
    rate: int = RATES[-1]
    print_states: bool = True
    socket: Path | None = None
    page: "Page | None" = None
    channels: tuple[Channel, ...] = ()
    whole_bus: bool = False
    quota_mb: float | None = None
    reserve_mb: float | None = None
    long_stop_s: float = 300.0
    pdt: "PdtSettings | None" = None
    sensors: "Sensors | None" = None  # from several tables
    can_out: "CanOutSettings | None" = None
    voice: "VoiceSettings | None" = None

    @property
    def study(self) -> Assignment:
        return Assignment(self.driver, self.condition, self.phase or "main")

    @property
    def options(self) -> Options:
        return Options(self.use, gate=GateSettings(**self.gate))

    @property
    def context(self) -> dict[str, str]:
        """What holds for the whole drive, as the data of a `context` command."""
        return {key: value for key, value in (("road", self.road), ("profile", self.profile)) if value}

    @property
    def lacks_vehicle(self) -> bool:
        """Sensors may add to a bus, so where one is named, its vehicle must be too."""
        return self.vehicle is None and bool(self.interface or not self.sensors)

    @property
    def interfaces(self) -> tuple[str, ...]:
        """Of the vehicle's buses."""
        return (self.interface or ("can0",)) if names_a_car(self.vehicle) else ()

    def load_vehicle(self) -> Vehicle | None:
        return load_vehicle(self.vehicle) if names_a_car(self.vehicle) else None

    def channels_in(self, vehicle: Vehicle | None) -> Channels:
        """A channel has one source, so a declared one stays apart from a built-in one that the vehicle gives."""
        if vehicle is None:
            return Channels(self.channels)
        taken = LATER.intersection(signal.channel.name for signal in vehicle.signals)
        return vehicle.channels.extended(each.renamed() if each.name in taken else each for each in self.channels)

    def in_force(self) -> dict[str, Any]:
        """For a trip, as plain JSON: without the token, and without the study, which may not be that trip's."""
        settings = asdict(self)
        if self.page:
            del settings["page"]["token"]
        kept = {key: value for key, value in settings.items() if key not in Assignment._fields}
        plain: dict[str, Any] = json.loads(json.dumps(kept, default=str))
        return plain


def names_a_car(vehicle: str | None) -> TypeGuard[str]:
    return bool(vehicle and vehicle.lower() != NO_BUS)


def load_config(path: Path) -> Config:
    """Paths in the file are relative to its folder."""
    from driveload.pdt.settings import PdtSettings
    from driveload.sinks.can_out import CanOutSettings
    from driveload.sinks.voice import VoiceSettings
    from driveload.sources.sensors.settings import SECTIONS, read_sensors

    top = Section.parse(read_text(path), str(path))
    top.allow([*(each.name for each in fields(Config) if each.name != "sensors"), *SECTIONS])

    def beside(key: str) -> Path | None:
        name = top.optional(key, str)
        try:
            return path.parent / Path(name).expanduser() if name else None
        except RuntimeError:
            raise top.error(
                f"'{key}' is '{name}', but there is no such user; for your own home, begin with ~/"
            ) from None

    def one_of(key: str, choices: tuple[str, ...]) -> str | None:
        return top.choice(key, choices, "") if key in top.values else None

    def text(key: str) -> str | None:
        """An empty one counts as not given."""
        given = top.get(key, "").strip()
        try:
            return one_line(key, given) if given else None
        except UserError as error:
            raise top.error(str(error)) from None

    def at_least(key: str, least: int) -> float | None:
        value = top.optional(key, float)
        if value is not None and not least <= value <= 1e9:
            raise top.error(f"'{key}' must be from {least} to 1000000000")
        return value

    profile_file = beside("vehicle")
    rate = top.get("rate", RATES[-1])
    if rate not in RATES:
        raise top.error(f"'rate' is the states to print each second: one of {', '.join(map(str, RATES))}")
    return Config(
        vehicle=str(profile_file.absolute()) if profile_file and profile_file.suffix else text("vehicle"),
        interface=_names(top, "interface"),
        model=beside("model"),
        filter=one_of("filter", FILTERS),
        use=_uses(top.section("use")),
        gate=read_gate(top.section("gate")),
        driver=text("driver"),
        condition=text("condition"),
        phase=one_of("phase", PHASES),
        map=beside("map"),
        road=one_of("road", ROADS),
        profile=one_of("profile", PROFILES),
        data=beside("data"),
        rate=rate,
        print_states=top.get("print_states", True),
        socket=beside("socket"),
        page=_page(top.section("page")) if "page" in top.values else None,
        channels=_own_channels(top.section("channels")),
        whole_bus=top.get("whole_bus", False),
        quota_mb=at_least("quota_mb", 1),
        reserve_mb=at_least("reserve_mb", 0),
        long_stop_s=at_least("long_stop_s", 1) or Config().long_stop_s,
        pdt=PdtSettings.from_section(top.section("pdt")) if "pdt" in top.values else None,
        sensors=read_sensors(top) if top.values.keys() & SECTIONS else None,
        can_out=CanOutSettings.from_section(top.section("can_out")) if "can_out" in top.values else None,
        voice=VoiceSettings.from_section(top.section("voice")) if "voice" in top.values else None,
    )


def _uses(section: Section) -> dict[str, str]:
    section.allow(ROLES)
    return {role: section.require(role, str).strip().lower() for role in section.values}


def _page(section: Section) -> "Page":
    from driveload.api.protocol import Page

    section.allow(("address", "token", "names"))
    address, token = section.values.get("address", ""), section.values.get("token")
    if not isinstance(token, str | None):
        raise section.error("'token' must be text in quotes")  # without showing it
    names = _names(section, "names")
    try:
        return Page.checked(str(address), token, names)
    except UserError as error:
        raise section.error(str(error)) from None


def _own_channels(listed: Section) -> tuple[Channel, ...]:
    """Each is declared as in a vehicle profile."""
    channels = []
    for name in listed.values:
        section = listed.section(name)
        section.allow(("unit", "decimals"))
        if name in Channels() and not (name in LATER and "unit" in section.values):
            raise section.error(f"'{name}' is built in, so it needs no declaring")
        channels.append(channel_of(Section({**section.values, "own": True}, f"{listed.origin} [channels]", name)))
    notice_renamed(channels, listed.origin)
    return tuple(channels)


def _names(section: Section, key: str) -> tuple[str, ...]:
    names = section.listed(key)
    if not all(isinstance(name, str) for name in names):
        raise section.error(f"'{key}' must be a name in quotes, or a list of them, not {section.values[key]!r}")
    return tuple(names)
