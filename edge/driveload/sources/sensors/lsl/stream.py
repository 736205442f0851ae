"""A stream of Lab Streaming Layer: an eye tracker, a chest strap, a skin sensor, or an experiment's markers."""

import time
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from driveload.core.records import NO_SAMPLES, SECOND, TICK, Event, Int64s, Samples
from driveload.core.settings import Section
from driveload.core.text import for_terminal
from driveload.sources.link import OPENING, UP, Condition
from driveload.sources.sensors.device import Device, DeviceError, SensorContext, Timed
from driveload.sources.sensors.lsl.feeds import Converter, Feed, feed_of, text_of
from driveload.sources.sensors.lsl.library import (
    IDENTITY,
    MAX_COLUMNS,
    SEARCH_S,
    TIMEOUT_S,
    Discovery,
    columns_of,
    load_pylsl,
)
from driveload.sources.sensors.stamps import MAX_RATE, SenderClock, in_order, samples_of

PATIENCE = 4 * SECOND
LATEST_S, EARLIEST_S = 2.0, 0.25  # how long before and after its arrival a sample may be stamped
STALE_S = 0.5  # the engine may not count a fast channel whose newest sample comes later
MAX_MARKERS_PER_SECOND = 50
MAX_MARKER = 500  # characters
_BUFFER_S = 10
_MOST_AT_ONCE = 1024
_LOSS_KEYS = ("lost", "valid", "valid_range")  # a stream may give these for all of its channels
_GONE = "the stream has gone; check its program, and the network"


@dataclass(frozen=True, slots=True)
class LslSettings:
    identity: dict[str, str]
    feeds: tuple[Feed, ...]
    markers: bool = False
    stamps: Literal["lsl", "smooth", "own"] = "lsl"
    discovery: Discovery | None = None

    @classmethod
    def from_section(cls, section: Section) -> "LslSettings":
        other_keys = (*IDENTITY, "channels", *_LOSS_KEYS)
        given = section.arguments(cls, other_keys, without=("identity", "feeds", "discovery"))
        identity = {key: section.require(key, str) for key in IDENTITY if key in section.values}
        if not identity:
            raise ValueError("say which stream, by 'name', 'type' or 'source_id'; `driveload streams` lists them")
        shared = {key: section.values[key] for key in _LOSS_KEYS if key in section.values}
        channels, feeds = section.section("channels"), []
        for name, value in channels.values.items():
            table = value if isinstance(value, dict) else {"from": value}
            feeds.append(channels.child(name, shared | table).read(feed_of, name))
        if not (feeds or given.get("markers")):
            raise ValueError('nothing is taken from it; add markers = true, or [lsl.channels] with, say, ecg = "LABEL"')
        discovery = section.parent.optional("lsl_discovery", Discovery) if section.parent else None
        return cls(identity, tuple(feeds), discovery=discovery, **given)


class LslStream(Device):
    Settings = LslSettings
    period_s = 0.05  # a turn costs about the same however much it takes
    opens_in_s = SEARCH_S + 3 * TIMEOUT_S

    def __init__(self, settings: LslSettings, context: SensorContext) -> None:
        self._settings, self._context = settings, context
        self._lsl = load_pylsl(settings.discovery)
        self.place = "LSL " + ", ".join(f"{key} {text!r}" for key, text in settings.identity.items())
        self.channels = tuple(feed.channel for feed in settings.feeds)
        self._problems: dict[str, tuple[int, str]] = {}  # by kind: when it was last true
        self._second = self._markers = 0

    def read(self) -> Generator[Timed, None, None]:
        # It asks for every stream, and they are told apart here, so no text of a user's is ever part of a query.
        resolver = self._lsl.ContinuousResolver()
        time.sleep(SEARCH_S)
        found = self._the_one(resolver)
        smooth = self._lsl.proc_dejitter if self._settings.stamps == "smooth" else 0
        inlet = self._lsl.StreamInlet(found, _BUFFER_S, recover=False, processing_flags=smooth)
        try:
            yield from self._listen(inlet, resolver)
        except self._lsl.util.LostError:
            raise DeviceError(_GONE) from None
        except self._lsl.util.TimeoutError:
            raise DeviceError("it is seen, but does not answer; let TCP and UDP ports 16571 to 16604 through") from None

    def _matching(self, resolver: Any) -> list[Any]:
        wanted = self._settings.identity.items()
        return [
            info
            for info in resolver.results()
            if all(getattr(info, key)().strip().casefold() == text.strip().casefold() for key, text in wanted)
        ]

    def _the_one(self, resolver: Any) -> Any:
        found = self._matching(resolver)
        if not found:
            raise DeviceError(
                "no such stream; start its program, and see `driveload streams`. Another machine's need [lsl_discovery]"
            )
        if len(found) > 1:  # the other may be the next rig's participant
            differing = ({key: sorted({getattr(info, key)() for info in found}) for key in IDENTITY}).items()
            ways = [
                f"'{key}' ({', '.join(f'{each!r:.40}' for each in texts[:4])})" for key, texts in differing if texts[1:]
            ]
            raise DeviceError(
                f"{len(found)} streams match; " + (f"choose by {ways[0]}" if ways else "stop all but one")
            )
        if found[0].nominal_srate() > MAX_RATE or found[0].channel_count() > MAX_COLUMNS:
            raise DeviceError(f"a stream may have up to {MAX_COLUMNS} channels and {MAX_RATE} Hz; send less")
        return found[0]

    def _listen(self, inlet: Any, resolver: Any) -> Generator[Timed, None, None]:
        info, clock, channels = inlet.info(TIMEOUT_S), self._context.clock, self._context.channels
        columns, rate = columns_of(info), info.nominal_srate()
        feeds = {
            channels.index(each.channel): Converter(each, channels[each.channel], columns)
            for each in self._settings.feeds
        }
        # Text that comes only at a change holds until the next, so it is said again while the stream lasts.
        holds = not rate and info.channel_format() == self._lsl.cf_string
        stamps = _Stamps(self._lsl, inlet, self._context, self._settings.stamps == "own")
        inlet.open_stream(TIMEOUT_S)
        self.condition, self._problems = OPENING if rate else UP, {}
        held = NO_SAMPLES
        heard = reviewed = clock.now()
        while True:
            chunk, seconds = inlet.pull_chunk(0.0, _MOST_AT_ONCE, as_numpy=True)
            now, parts, markers = clock.now(), [], []
            if len(seconds):
                heard = now
                placed, ages = stamps.place(seconds, now)
                usable = self._usable(ages, now)
                if self._settings.markers:
                    markers = self._marked(chunk, np.where(usable, placed, now), now)
                if feeds and not usable.all():
                    self.dropped += int(np.count_nonzero(~usable)) * len(feeds)
                    chunk, placed, held = chunk[usable], placed[usable], NO_SAMPLES
                if feeds and len(placed):
                    placed = stamps.rising(placed)
                    parts = [samples_of(placed, at, feed.steps(chunk)) for at, feed in feeds.items()]
                    held = in_order([part[-1:] for part in parts]) if holds else NO_SAMPLES
            elif len(held) and now - held["t"][0] >= TICK:
                held = _restamped(held, stamps.rising(np.array([now])))
                parts = [held]
            if now - reviewed >= SECOND:
                reviewed = now
                self._review(resolver, info.uid(), feeds, now, heard)
            if rate and now - heard > max(PATIENCE, 3 * SECOND / rate):
                self.condition = Condition("silent", "the stream is there, but sends nothing; check the sensor")
            elif self.condition is not OPENING or len(seconds):
                problems = [text for last, text in self._problems.values() if now - last <= PATIENCE]
                self.condition = Condition("up", "; ".join(problems)) if problems else UP
            yield Timed([], in_order(parts), markers)

    def _usable(self, ages: NDArray[np.float64], now: int) -> NDArray[np.bool_]:
        usable = (ages <= LATEST_S) & (ages >= -EARLIEST_S)
        if not usable[-1]:
            problem = f"its stamps are over {LATEST_S:g} s old" if ages[-1] > 0 else "its stamps are in the future"
            self._problems["stamps"] = now, f'{problem}; if they are not LSL\'s clock, set stamps = "own"'
        elif ages[-1] > STALE_S and self.channels:
            self._problems["stamps"] = now, f"it comes over {STALE_S} s late, so it is recorded but may not count"
        return usable

    def _marked(self, chunk: NDArray[Any], stamps: Int64s, now: int) -> list[Event]:
        if now - self._second >= SECOND:
            self._second, self._markers = now, 0
        room = MAX_MARKERS_PER_SECOND - self._markers
        self._markers += min(room, len(chunk))
        self.dropped += max(len(chunk) - room, 0)
        texts = (" ".join(map(text_of if chunk.dtype == object else str, row)).strip() for row in chunk[:room])
        return [
            Event(stamp, "marker", {"text": for_terminal(text[:MAX_MARKER])[:MAX_MARKER]})
            for stamp, text in zip(stamps[:room].tolist(), texts, strict=True)
            if text
        ]

    def _review(self, resolver: Any, uid: str, feeds: dict[int, Converter], now: int, heard: int) -> None:
        seen = {info.uid() for info in self._matching(resolver)}
        if uid not in seen and now - heard > PATIENCE:  # a pulled cable closes no connection
            raise DeviceError(_GONE)
        if seen - {uid}:
            self._problems["twin"] = now, "another stream matches too; the first is kept, but add its 'source_id'"
        for feed in feeds.values():
            if feed.unknown:
                self._problems["text"] = now, f"{feed.unknown!r:.40} is no state; add it to 'states', or give 'other'"
                feed.unknown = None


class _Stamps:
    """From the outlet's clock to this machine's LSL clock, and from that to the runtime's."""

    def __init__(self, lsl: Any, inlet: Any, context: SensorContext, own: bool) -> None:
        self._inlet, self._sender = inlet, SenderClock() if own else None
        self._correction = 0.0 if own else inlet.time_correction(TIMEOUT_S)
        # Another thread may run between the two readings, which only ever makes the difference larger.
        self._ahead = min(-context.clock.now() / SECOND + lsl.local_clock() for _ in range(5))
        self._last = -(2**62)

    def place(self, seconds: NDArray[np.float64], now: int) -> tuple[Int64s, NDArray[np.float64]]:
        """The stamps, and the samples' ages in seconds. A stamp means something only where its age is sound."""
        seconds = np.clip(np.nan_to_num(seconds), -1e12, 1e12)
        if self._sender:
            return self._sender.stamped(seconds, now), np.zeros(len(seconds))
        # Each new measurement differs a little. Easing it in keeps the spacing; only a leap is taken at once.
        change = self._inlet.time_correction(TIMEOUT_S) - self._correction
        self._correction += change if abs(change) > 0.05 else min(max(change, -5e-5), 5e-5)
        ages = now / SECOND - (seconds + self._correction - self._ahead)
        return now - np.rint(np.clip(ages, -EARLIEST_S, LATEST_S) * SECOND).astype(np.int64), ages

    def rising(self, stamps: Int64s) -> Int64s:
        stamps = np.maximum.accumulate(np.maximum(stamps, self._last))
        self._last = int(stamps[-1])
        return stamps


def _restamped(samples: Samples, stamp: Int64s) -> Samples:
    samples = samples.copy()
    samples["t"] = stamp
    return samples
