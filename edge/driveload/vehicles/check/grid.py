"""Puts samples of unequal rates on one grid of ticks, a stretch at a time, so that memory stays small."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from driveload.core.channels import BUILT_IN, DRIVING, GEARS
from driveload.core.records import TICK, TICKS_PER_SECOND, Floats, Samples
from driveload_native.tick_means import TickMeans

Mask: TypeAlias = np.ndarray[Any, np.dtype[np.bool_]]
# Each channel's value at every tick, in the channel's unit; NaN where it has none. Besides the channels, it has
# POSITION, which is the speed over the ground; `course_rate`, which is how fast the track turns left; `speed_slope`
# and `slow_speed_slope` in m/s^2; and `forward`, which is 1 where the car is surely not reversing.
# Only a value that differs from the last is a reading, because loggers repeat slow signals in faster rows. Each
# channel has an `age`, the ticks since its last reading, and a `period`, the usual ticks between two. Its
# `line` joins the readings.
Stretch: TypeAlias = dict[str, Floats]

POSITION = "position"
WINDOW_TICKS = 10 * TICKS_PER_SECOND  # a stretch is a whole number of these
KMH = 1 / 3.6  # in m/s
FORWARD_SPEED = 15.0  # km/h. Slower driving may be reversing, which not every gear channel shows.
SMOOTHING_TICKS = 5
_STEADY_TICKS = 12 * TICKS_PER_SECOND  # a value that lasts longer is constant, unless all of them last so long
_ROLLING = 4.0  # km/h
_LONGEST_REVERSING = 20 * TICKS_PER_SECOND
_CHORD_TICKS = 2 * TICKS_PER_SECOND  # a receiver gives a fix each second
METRES_PER_DEGREE = 111_195
_JUMP = 1000  # km/h: a receiver has found or lost its fix
_UNSMOOTHED = ("gear", "automation", "heading", "latitude", "longitude")
_RATES = ("steering_rate", "longitudinal_accel", "yaw_rate")
_LINED = (*_RATES, "speed", "steering_angle", "heading", "latitude", "longitude")
_USED = {
    position: channel
    for position, channel in enumerate(BUILT_IN)
    if channel.name in (*DRIVING, "longitudinal_accel", *_UNSMOOTHED)
}


class Extent(NamedTuple):
    """Of a channel's valid samples, in its unit."""

    lowest: float
    highest: float
    finest_change: float


class Grid:
    def __init__(self, seconds: int) -> None:
        self._ticks = seconds * TICKS_PER_SECOND
        limits = {
            position: (channel.to_steps(channel.limits[0]), channel.to_steps(channel.limits[1]))
            for position, channel in _USED.items()
            if channel.limits
        }
        self._means = TickMeans(limits, self._ticks)
        self._rolled = 0  # ticks since the car last stood

    def add(self, *sources: Samples) -> Iterator[Stretch]:
        """The stretches that these samples complete. Each source's are in order of time."""
        while sources := tuple(each[taken:] for each in sources if (taken := self._means.add(each)) < len(each)):
            yield self._stretch(self._ticks)
            tick = min(int(each["t"][0]) for each in sources) // TICK
            self._means.move_to(tick - tick % self._ticks)

    def rest(self) -> Stretch:
        """What is left at the end."""
        return self._stretch(max(-(-self._means.used // WINDOW_TICKS), 1) * WINDOW_TICKS)

    def extents(self) -> dict[str, Extent]:
        """Of each channel that has had a valid sample."""
        return {
            channel.name: Extent(*(steps * channel.step for steps in extent))
            for position, channel in _USED.items()
            if (extent := self._means.extent(position))
        }

    def _stretch(self, ticks: int) -> Stretch:
        nothing = np.full(ticks, np.nan)
        unheard = {"": nothing, " line": nothing, " age": np.zeros(ticks), " period": np.zeros(ticks)}
        stretch = {channel.name + kind: each for channel in _USED.values() for kind, each in unheard.items()}
        for position, channel in _USED.items():
            if self._means.extent(position):
                name = channel.name
                self._means.fill(position, values := np.empty(ticks), ages := np.empty(ticks))
                values *= channel.step
                period = 1 if name in _RATES and _creeps(values, ages) else _period(ages)
                stretch[f"{name} age"], stretch[f"{name} period"] = ages, np.full(ticks, float(period))
                stretch[name] = stretch[f"{name} line"] = values if name in _UNSMOOTHED else smooth(values)
                if name in _LINED and period > 1:
                    line = _line(name, values, ages, period)
                    stretch[f"{name} line"] = line if name in _UNSMOOTHED else smooth(line)
        speed = np.abs(stretch["speed line"]) * KMH
        stretch["speed_slope"], stretch["slow_speed_slope"] = slope(speed), _slow_slope(speed)
        track = _track(stretch["latitude line"], stretch["longitude line"]) if "longitude" in self.extents() else None
        stretch[POSITION], stretch["course_rate"] = track or (nothing, nothing)
        for kind in ("age", "period"):
            stretch[f"{POSITION} {kind}"] = np.minimum(stretch[f"latitude {kind}"], stretch[f"longitude {kind}"])
        stretch["forward"] = self._forward(stretch["speed"], stretch["gear"]).astype(np.float64)
        return stretch

    def _forward(self, speed: Floats, gear: Floats) -> Mask:
        """Slow driving counts too where it can, since a town's speeds in m/s are all slow."""
        now = np.arange(len(speed))
        rolled = now - np.maximum.accumulate(np.where(speed < _ROLLING, now, -1 - self._rolled))
        self._rolled = int(rolled[-1])
        slowly = (speed > _ROLLING) & ((rolled > _LONGEST_REVERSING) | (gear >= GEARS["drive"]))
        return np.asarray(((speed > FORWARD_SPEED) | slowly) & (gear != GEARS["reverse"]))


def _creeps(values: Floats, ages: Floats) -> bool:
    """Whether it only ever moves by one step, which shows that it is coarse rather than slow."""
    changes = np.abs(np.diff(values[ages == 0]))
    return len(changes) > 10 and bool(changes.max() < 1.5 * changes.min())


def _period(ages: Floats) -> int:
    """For how many ticks a value usually lasts. It is 0 for a steady one, which is right at every tick."""
    lasted = ages[np.append(ages[1:] == 0, True)] + 1
    if len(lasted) > 2 and (shortest := int(lasted[1:-1].min())) > _STEADY_TICKS:
        return shortest
    lasted = np.sort(lasted[lasted <= _STEADY_TICKS])
    return int(lasted[len(lasted) * 2 // 3]) if len(lasted) else 0  # an uneven rate counts as its slower one


def _line(name: str, values: Floats, ages: Floats, period: int) -> Floats:
    """Joins the readings by straight lines, since the slope of a held value is all in its steps."""
    now = np.arange(len(values))
    # A level creeps from one step to the next, whereas a rate may rest and then leap.
    lags = ages.astype(np.intp) % period if name in _RATES else ages
    is_reading = np.isfinite(values) & ((lags == 0) | (now == 0))
    if not is_reading.any():
        return values
    times, readings = (now - lags)[is_reading], values[is_reading]
    wraps = name in ("heading", "longitude")
    line = np.interp(now, times, np.unwrap(readings, period=360) if wraps else readings)
    is_between = (times[0] <= now) & (now <= times[-1])
    return np.where(np.where(ages < period, is_between, np.isfinite(values)), line, np.nan)


def slope(values: Floats) -> Floats:
    """Change per second."""
    return _change(values, 2) * (TICKS_PER_SECOND / 2)


def _slow_slope(values: Floats) -> Floats:
    """Change per second, over long enough that a brief jerk counts for little."""
    return _change(values, _CHORD_TICKS) * (TICKS_PER_SECOND / _CHORD_TICKS)


def turn_rate(heading: Floats) -> Floats:
    """To the left, in deg/s, of a heading that is clockwise."""
    return -_wrapped(_change(heading, _CHORD_TICKS)) * (TICKS_PER_SECOND / _CHORD_TICKS)


def _track(latitude: Floats, longitude: Floats) -> tuple[Floats, Floats]:
    north = _change(latitude, _CHORD_TICKS)
    east = _change(longitude, _CHORD_TICKS) * np.cos(np.radians(latitude))
    speed = np.hypot(north, east) * (METRES_PER_DEGREE * TICKS_PER_SECOND / _CHORD_TICKS / KMH)
    speed[speed > _JUMP] = np.nan
    return speed, turn_rate(np.where(speed > FORWARD_SPEED, np.degrees(np.arctan2(east, north)), np.nan))


def _change(values: Floats, ticks: int) -> Floats:
    """Over so many ticks, half of them to each side."""
    change = np.full(len(values), np.nan)
    change[ticks // 2 : -(ticks // 2)] = values[ticks:] - values[:-ticks]
    return change


def _wrapped(degrees: Floats) -> Floats:
    return np.asarray(degrees - 360 * np.rint(degrees / 360))


def smooth(values: Floats, ticks: int = SMOOTHING_TICKS) -> Floats:
    """Over an odd number of ticks."""
    means = np.full(len(values), np.nan)
    if ticks <= len(values):
        means[ticks // 2 : -(ticks // 2)] = np.convolve(values, np.full(ticks, 1 / ticks), "valid")
    return means
