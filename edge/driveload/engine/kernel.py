"""Sets up the native pipeline for a vehicle and a list of features, and carries a driver's norm in and out."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.channels import OCCASIONAL, PATH_SOURCES, Channel, Channels
from driveload.core.driver import Driver, Norm
from driveload.core.features import Feature
from driveload.core.records import MAX_STEPS, MISSING, SECOND, TICK
from driveload.core.span import Span
from driveload.core.state import SignalHealth, State
from driveload.engine.detectors import DETECTORS, detectors_for
from driveload.vehicles.decoding import decoder_for
from driveload.vehicles.model import Vehicle
from driveload.vehicles.units import factor
from driveload_native.detector import Detector
from driveload_native.features import NORM_BLEND_SECONDS, Features
from driveload_native.pipeline import Pipeline, SpanInputs
from driveload_native.signals import Signals
from driveload_native.swap import replace_features

_Definition = tuple[int, str, int, int, int, Sequence[int] | None, int]


class _Layout(NamedTuple):
    """What follows from the features and the channels, and so is the same for all of a study's trips."""

    channels: Channels
    places: dict[str, tuple[int, float]]  # each channel's position and step
    limits: list[tuple[int, int]]
    positions: dict[Feature, int]
    definitions: list[_Definition]
    norm_keys: list[str]
    read: set[str]  # the channels that the features depend on


class Kernel:
    def __init__(
        self,
        vehicle: Vehicle | None,
        channels: Channels,
        features: Iterable[Feature],
        timed: Iterable[Feature] = (),
        derived: Sequence[str] = (),
    ) -> None:
        """`timed` features are measured only at whole seconds. One of a channel that this drive lacks is missing.

        The `derived` channels get their detectors though no feature is of them.
        """
        self._derived = derived
        each_tick = dict.fromkeys(features)
        self.features = tuple(each_tick | dict.fromkeys(timed))
        own = channels.extended(vehicle.channels.own).own if vehicle else channels.own
        self._layout = layout = _layout_of(self.features, own)
        self.channels, self._places = layout.channels, layout.places
        self.vehicle_name = vehicle.name if vehicle else ""
        self.decoder = decoder_for(vehicle, self.channels) if vehicle else None
        self._native, self.signals = Features(layout.definitions, len(each_tick)), Signals(layout.limits)
        self.pipeline = Pipeline(self.decoder, self.signals, self._native, map(self.channels.index, OCCASIONAL))
        for source, target, ratio in _copies(self.channels):
            self.pipeline.copies.add(source, target, ratio)
        self._given = Driver()
        self.disbelieved: tuple[str, ...] = ()
        self._detectors: dict[str, Detector] = {}
        self._connect_detectors()

    @property
    def has_norm(self) -> bool:
        return bool(self._layout.norm_keys)

    def positions(self, features: Iterable[Feature]) -> list[int]:
        """Where these are among the kernel's features, each of which it computes once."""
        return [self._layout.positions[feature] for feature in features]

    def reading(self, name: str) -> float | None:
        """A channel's value as of the latest tick, if it counts."""
        if name not in self._places:
            return None
        position, step = self._places[name]
        value = self.signals.value(position)
        return None if value is None else value * step

    def disbelieve(self, names: Iterable[str]) -> None:
        """From now on the samples of these channels, and of no others, are all invalid."""
        before, self.disbelieved = self.disbelieved, tuple(names)
        # Without a true speed the detectors are blind, so the rest cannot say that all is calm.
        self.pipeline.may_have_level = "speed" not in self.disbelieved
        for name in (*before, *self.disbelieved):
            limits = _limits(self.channels[name])
            self.signals.set_limits(self.channels.index(name), *sorted(limits, reverse=name in self.disbelieved))

    def reads(self, name: str) -> bool:
        """Whether a feature or a detector depends on this channel."""
        ports = (f"{DETECTORS[each].inputs} {DETECTORS[each].consulted}".split() for each in self._detectors)
        return name in self._layout.read or name in chain(*ports)

    def values(self, positions: NDArray[np.intp]) -> NDArray[np.int32]:
        """Of the features at these positions, as of the latest tick."""
        return self._native.current(positions)

    def points(self, position: int) -> NDArray[np.int32]:
        """The window that a feature is a statistic of, oldest first, in the channel's steps. A gap is MISSING."""
        return self._native.points(position)

    @property
    def driver(self) -> Driver:
        norms = zip(self._layout.norm_keys, self._native.norms(), strict=True)
        learnt = {key: Norm(mean, seconds) for key, (mean, seconds) in norms if seconds}
        return Driver(self._given.name, {**self._given.norms, **learnt})  # another bundle may want the rest

    @driver.setter
    def driver(self, driver: Driver) -> None:
        self._given = driver
        self._native.set_norms([driver.norms.get(key, (0, 0)) for key in self._layout.norm_keys])

    def take_features(self, fresh: "Kernel") -> None:
        """Between two ticks, goes on with the features of an unused kernel, which is then spent."""
        driver = self.driver
        replace_features(self._native, fresh._native, self.signals)
        self.features, self._layout = fresh.features, fresh._layout
        self._connect_detectors()
        self.driver = driver

    def norm_maturity(self) -> float:
        """The driver's own share in the norm that has had the most driving."""
        seconds = self._native.norm_seconds()
        return seconds / (seconds + NORM_BLEND_SECONDS)

    def run(self, span: Span, features_out: NDArray[np.int32] | None = None, every: int = TICK) -> NDArray[np.void]:
        """A whole span in one native call: a READING for each tick. The span's events are not looked at."""
        return self.pipeline.run(for_kernel(span), 0, len(span.ticks), features_out, every)

    def _connect_detectors(self) -> None:
        wanted = {*self._derived, *(feature.channel for feature in self.features)}
        self._detectors = detectors_for(wanted, self.channels, self._detectors)
        self.pipeline.set_detectors(self._detectors.values())


@lru_cache(maxsize=2)
def _layout_of(features: tuple[Feature, ...], own: tuple[Channel, ...]) -> _Layout:
    known = Channels(own)
    channels = known.extended(Channel(feature.channel, "") for feature in features if feature.channel not in known)
    return _Layout(
        channels,
        {channel.name: (position, channel.step) for position, channel in enumerate(channels)},
        [_limits(channel) for channel in channels],
        {feature: position for position, feature in enumerate(features)},
        [_definition(feature, channels) for feature in features],
        [key for feature in features if feature.relative for key in feature.norm_keys],
        {name for feature in features for name in (feature.channel, *PATH_SOURCES.get(feature.channel, ()))},
    )


def for_kernel(span: Span) -> SpanInputs:
    return SpanInputs(span.ticks, span.frames, span.frame_ends, span.samples, span.sample_ends)


def _copies(channels: Channels) -> Iterator[tuple[int, int, Fraction]]:
    """Of a renamed channel and the built-in one, whichever has no source follows the other, if their units convert."""
    for own in channels.own:
        built_in = channels[own.declared_name]
        if built_in is not own and not built_in.states and (size := factor(built_in.unit, own)):
            ratio = size * Fraction(10) ** (own.decimals - built_in.decimals)
            yield channels.index(built_in.name), channels.index(own.name), ratio
            yield channels.index(own.name), channels.index(built_in.name), 1 / ratio


def _limits(channel: Channel) -> tuple[int, int]:
    if channel.limits is None:
        return -MAX_STEPS, MAX_STEPS
    return channel.to_steps(channel.limits[0]), channel.to_steps(channel.limits[1])


def _definition(feature: Feature, channels: Channels) -> _Definition:
    return (
        channels.index(feature.channel),
        feature.statistic,
        feature.window * feature.rate,
        feature.rate,
        max(1, channels[feature.channel].to_steps(feature.floor)),
        feature.population if feature.relative else None,
        feature.most_below,
    )


def signal_health(kernel: Kernel, state: State) -> Iterator[SignalHealth]:
    """Of each channel that the profile names or a source has given. `state` is the latest."""
    latest = kernel.signals.latest()
    for position, channel in enumerate(kernel.channels):
        name, stale = channel.name, channel.name in state["stale"]
        if position in latest:
            t, period, value = latest[position]
            yield {
                "channel": name,
                "state": _condition(name, kernel, state),
                "value": None if stale or value == MISSING else round(value * channel.step, channel.decimals),
                "unit": channel.unit,
                "rate_hz": round(SECOND / period, 1) if period else None,
                "age_s": round(max(state["t"] - t / SECOND, 0), 2),
            }
        elif stale:
            yield SignalHealth(channel=name, state="absent", value=None, unit=channel.unit, rate_hz=None, age_s=None)


def _condition(name: str, kernel: Kernel, state: State) -> Literal["ok", "stale", "frozen", "contradicted"]:
    if name in kernel.disbelieved:
        return "contradicted"
    return "frozen" if name in state["frozen"] else "stale" if name in state["stale"] else "ok"
