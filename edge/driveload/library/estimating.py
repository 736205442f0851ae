"""Whole drives at once: `estimate` is `driveload replay`, and `compare_gates` is `driveload gate`."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle, load_bundle
from driveload.core.channels import Channels
from driveload.core.columns import COLUMNS, runs_of_spells
from driveload.core.errors import UserError, suggest
from driveload.core.gate import CAUTIONS, HOLD_REASONS, GateChoice, GateSettings, gate_of
from driveload.core.gate_summary import GateSummary, Overlap, Tally, Waits, summarise
from driveload.core.labels import PROFILES
from driveload.core.messages import MESSAGE, PRIORITIES
from driveload.core.paths import user_path
from driveload.core.played import Played
from driveload.core.records import MISSING, SECOND, Floats, Int64s
from driveload.core.settings import Section
from driveload.core.state import ROADS, State
from driveload.core.text import one_line
from driveload.engine.engine import FILTERS
from driveload.service.config import Config, read_uses
from driveload.service.replay import (
    Evidence,
    ids_of_recording,
    open_runtime,
    open_source,
    report_losses,
    setup_of,
    without_replaced,
)
from driveload.sources.given_mapping import MappingChoice, column_and_unit, given_mapping
from driveload.sources.recording import is_one_drive

if TYPE_CHECKING:
    from driveload.library.data_frames import DataFrame
    from driveload.sources.tables.spreadsheet import Sheet

log = logging.getLogger(__name__)

File: TypeAlias = str | PathLike[str]

_SLOW = COLUMNS.keys() - {"t", "p_high"}


def estimate(
    source: "File | DataFrame",
    vehicle: File | None = None,
    model: File | Bundle | None = None,
    *,
    filter: str | None = None,
    gate: GateChoice | None = None,
    use: Mapping[str, str] | None = None,
    map: File | None = None,
    road: str | None = None,
    profile: str | None = None,
    driver: str | None = None,
    data: File | None = None,
    interface: str | Sequence[str] = (),
    mapping: MappingChoice | None = None,
    channels: Mapping[str, str] | None = None,
    signals: bool | str | Iterable[str] = False,
) -> "DataFrame":
    """The states of a CAN log, a table, a trip or a data frame, with a row for each tick.

    The keywords are the options of `driveload replay`. `signals` adds columns with what the engine took each channel
    to be: all that the recording gave, or those named, which may also be ones that the engine derives.
    """
    from driveload.library.data_frames import ORIGIN, frame_of_states

    config, bundle = settings_of(
        vehicle, model, filter=filter, use=use, map=map, road=road, profile=profile, driver=driver, interface=interface
    )
    config = replace(
        config, gate=gate_of(gate), data=user_path(data) if data else None, mapping=_mapping(mapping, channels)
    )
    readable = _readable(source, config)
    if isinstance(readable, Path) and readable.is_dir() and not is_one_drive(readable, config.mapping):
        raise UserError(f"{readable}: a folder, not a recording; call estimate for each of its files")
    with open_source(readable, config, bundle) as recording:
        start = setup_of(recording, config, bundle)
        if config.data:
            start = replace(start, drive_ids=ids_of_recording(readable, config))
        with open_runtime(config, start) as runtime:
            columns, evidence = _TickColumns(runtime.engine.channels, signals), Evidence(runtime)
            spans = without_replaced(recording.spans, start, config, own_messages=False)
            runs = runs_of_spells(columns.spells_of(runtime.play(span, columns.positions) for span in spans), _SLOW)
            given = runtime.engine.kernel.signals.latest()
            report_losses(runtime, config)
            if lack := evidence.lack():
                name = readable if isinstance(readable, Path) else ORIGIN
                log.warning("%s: no tick had evidence of workload, so the gate never opened: %s", name, lack)
    return frame_of_states(runs, columns.of_states() | columns.of_signals(given))


def compare_gates(
    sources: "File | DataFrame | Iterable[File | DataFrame]",
    gates: str | float | Iterable[GateChoice] | Mapping[str, GateChoice] = tuple(CAUTIONS),
    vehicle: File | None = None,
    model: File | Bundle | None = None,
    *,
    priority: str = MESSAGE.priority,
    filter: str | None = None,
    use: Mapping[str, str] | None = None,
    map: File | None = None,
    road: str | None = None,
    profile: str | None = None,
    interface: str | Sequence[str] = (),
    mapping: MappingChoice | None = None,
    channels: Mapping[str, str] | None = None,
) -> "DataFrame":
    """A row for each of `gates`: how often it was open, how long messages of this priority waited, and what held them.

    `sources` are recordings, folders or data frames. A dict of gates names the rows.
    """
    from driveload.library.data_frames import ORIGIN, frame_of
    from driveload.service.gate_trials import gate_to_try, try_gates, try_on_files  # `estimate` needs no SQLite

    config, bundle = settings_of(
        vehicle, model, filter=filter, use=use, map=map, road=road, profile=profile, interface=interface
    )
    config = replace(config, mapping=_mapping(mapping, channels))
    priority = Section({"priority": priority}, "driveload").choice("priority", PRIORITIES[1:], MESSAGE.priority)
    named = _named(gates)
    tried = [gate_to_try(gate) for _, gate in named]
    is_one = isinstance(sources, str | PathLike) or hasattr(sources, "iloc")
    listed: Any = [sources] if is_one else sources
    readable = [_readable(source, config) for source in listed]
    if not (readable and named):
        raise UserError("give at least one recording and one gate")
    tallies: list[list[Tally]] = []
    if paths := [each for each in readable if isinstance(each, Path)]:
        tallies += try_on_files(paths, config, tried, [priority], bundle)[0].values()
    for rows in readable:
        if not isinstance(rows, Path):
            with open_source(rows, config, bundle) as recording:
                tallies.append(try_gates(ORIGIN, recording, config, tried, [priority], bundle))
    figures = [_figures(summarise(of_gate), priority) for of_gate in zip(*tallies, strict=True)]
    columns = {name: [row[name] for row in figures] for name in figures[0]}
    frame = frame_of(dict.fromkeys(columns, float) | {"messages": int}, columns)
    return frame.set_axis([name for name, _ in named]).rename_axis("gate")


def settings_of(
    vehicle: File | None,
    model: File | Bundle | None,
    *,
    use: Mapping[str, str | None] | None,
    map: File | None,
    driver: str | None = None,
    interface: str | Sequence[str] = (),
    **choices: str | None,
) -> tuple[Config, Bundle | None]:
    """Checks the keywords as the command checks its options."""
    if isinstance(use, Mapping):
        use = {role: name or "off" for role, name in use.items()}
    given = Section({**choices, "use": use}, "driveload")
    uses = read_uses(given.section("use"))

    def one_of(key: str, names: Sequence[str]) -> str | None:
        return None if choices[key] is None else given.choice(key, names, "")

    names = [interface] if isinstance(interface, str | int) else interface or ()
    bundle = model if model is None or isinstance(model, Bundle) else load_bundle(model)
    config = Config(
        vehicle=None if vehicle is None else str(vehicle),
        interface=tuple(str(name) for name in names),
        model=Path(bundle.origin) if bundle else None,
        filter=one_of("filter", FILTERS),
        use=uses,
        driver=None if driver is None else one_line("driver", str(driver)),
        map=user_path(map) if map else None,
        road=one_of("road", ROADS),
        profile=one_of("profile", PROFILES),
    )
    return config, bundle


def _mapping(mapping: MappingChoice | None, channels: Mapping[str, str] | None) -> Section | None:
    if not isinstance(channels, Mapping | None):
        raise UserError("'channels' gives each channel's column, as in {'speed': 'Velocity:mph'}")
    listed = (channels or {}).items()
    return given_mapping(mapping, ((name, column_and_unit(c) if isinstance(c, str) else c) for name, c in listed))


def _readable(source: object, config: Config) -> "Path | Sheet":
    from driveload.library.data_frames import sheet_of

    if isinstance(source, str | PathLike):
        return user_path(source)
    return sheet_of(source, bool(config.mapping and config.mapping.values.keys() & {"time", "rate", "based_on"}))


class _TickColumns:
    """Gathers what may change at every tick: its time, `p_high`, and what the engine takes its channels to be."""

    def __init__(self, channels: Channels, wanted: bool | str | Iterable[str]) -> None:
        names = [] if isinstance(wanted, bool | None) else [wanted] if isinstance(wanted, str) else list(wanted)
        for name in names:
            if name not in channels:
                raise UserError(f"unknown signal '{name}'; {suggest(name, channels.names)}")
        self._channels, self._named = channels, list(map(channels.index, names))
        self.positions = list(range(len(channels))) if wanted is True else self._named
        self._ticks: list[Int64s] = [np.zeros(0, np.int64)]
        self._p_high: list[Floats] = [np.zeros(0)]
        self._signals: list[dict[int, NDArray[np.int32]]] = [{}]  # of each span, those that have a value in it

    def spells_of(self, spans: Iterable[Played]) -> Iterator[tuple[State, int]]:
        for played in spans:
            self._ticks.append(played.ticks)
            self._p_high.append(played.p_high)
            present = np.flatnonzero((played.signals != MISSING).any(axis=0))
            self._signals.append({self.positions[column]: played.signals[:, column].copy() for column in present})
            yield from zip(played.states, played.lengths, strict=True)

    def of_states(self) -> dict[str, Floats]:
        return {"t": np.concatenate(self._ticks) / SECOND, "p_high": np.concatenate(self._p_high)}

    def of_signals(self, given: Iterable[int]) -> dict[str, Floats]:
        """Of the named channels, or else of those at the `given` positions that ever had a value."""
        columns = {}
        for position in self._named or sorted(set(given) & set().union(*self._signals)):
            spans = zip(self._ticks, self._signals, strict=True)
            steps = np.concatenate([own.get(position, np.full(len(ticks), MISSING)) for ticks, own in spans])
            channel = self._channels[position]
            name = f"signal_{channel.name}" if channel.name in COLUMNS else channel.name
            columns[name] = np.where(steps == MISSING, np.nan, steps / 10.0**channel.decimals)
        return columns


def _named(gates: str | float | Iterable[GateChoice] | Mapping[str, GateChoice]) -> list[tuple[object, GateChoice]]:
    if isinstance(gates, Mapping):
        if settings := gates.keys() & GateSettings.__annotations__:
            raise UserError(f"a dict of gates names them, and '{min(settings)}' is a setting; put the dict in a list")
        return list(gates.items())
    listed = [gates] if isinstance(gates, str | float | int) else gates
    return [
        (",".join(f"{key}={value}" for key, value in gate.items()) if isinstance(gate, Mapping) else gate, gate)
        for gate in listed
    ]


def _figures(summary: GateSummary, priority: str) -> dict[str, Any]:
    waits: Mapping[str, Any] = summary["waits"][priority] or {}
    overlap: Mapping[str, Any] = summary["overlap"][priority] or {}
    longest, reasons = summary["longest_hold"], summary["reasons"]
    return {
        "driving_s": summary["driving_s"],
        "open": summary["open"],
        **{name: waits.get(name) for name in Waits.__annotations__},
        **{f"overlap_{name}": overlap.get(name) for name in Overlap.__annotations__},
        "longest_hold_s": longest["seconds"] if longest else 0,
        **{f"hold_{reason}": reasons[reason]["share"] if reason in reasons else 0 for reason in HOLD_REASONS},
    }
