"""Whether the pedals, the gear and the turning fit what the speed does, and each has the size of its unit."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from driveload.core.channels import DRIVING, GEARS
from driveload.core.records import TICKS_PER_SECOND, Floats
from driveload.vehicles.check.declarations import Declarations
from driveload.vehicles.check.fit import Pairs
from driveload.vehicles.check.grid import FORWARD_SPEED, POSITION, WINDOW_TICKS, Extent, Mask, Stretch
from driveload.vehicles.check.moments import Moments
from driveload.vehicles.check.relations import HARDEST, steered_sideways
from driveload.vehicles.check.verdict import TOO_LITTLE, Outcome, Verdict

_MOVING = 5.0  # km/h
_PRESSED = 3.0  # %
_PLACE = "`id`, `bits` and `offset`"
_MINUTE = 60 * TICKS_PER_SECOND
_STILL_WHEEL = 0.25  # deg: hands move a wheel by more in ten seconds, even on a straight road
_AT_SPEED = 30  # km/h
_SLOWEST = 2.2  # s between readings: a foot moves more often
_FULL_LOCK = 16  # rad
_FASTEST = 70  # m/s


class Motion:
    """Cruise control changes the speed with both pedals at rest, so only a pressed pedal is held to account,
    or a change of speed that cruise control cannot be behind."""

    def __init__(self, declared: Declarations, asked: bool) -> None:
        """Unless it was `asked` for, it wants more driving, and lets a pedal's column be seconds out of step."""
        self._declared, self._asked = declared, asked
        self._enough = (2 if asked else 5) * TICKS_PER_SECOND
        self._ticks: Counter[str] = Counter()
        self._accelerating = Pairs()
        self._speed_total = 0.0

    @property
    def mean_speed(self) -> float:
        """While moving, in km/h."""
        return self._speed_total / max(self._ticks["moving"], 1)

    @property
    def has_driven(self) -> bool:
        return self._ticks["moving"] >= _MINUTE

    def add(self, stretch: Stretch) -> None:
        speed, change, accelerator = np.abs(stretch["speed"]), stretch["speed_slope"], stretch["accelerator"]
        moving = speed > _MOVING
        driving = moving & (np.abs(change) < HARDEST) & (stretch["automation"] != 1)
        conditions = {"moving": moving, "driving": driving}
        conditions |= _of_speed(stretch, moving) | _of_pedals(stretch, driving) | _of_wheel(stretch, driving)
        self._ticks.update({name: int(np.count_nonzero(mask)) for name, mask in conditions.items()})
        self._speed_total += float(speed[moving].sum())
        moments = Moments(stretch, ("speed", "accelerator"), _SLOWEST)
        pressed = moments.among(driving & (accelerator > _PRESSED))
        self._accelerating.add(moments.values(accelerator), moments.values(change), pressed, moments.are_sparse)

    def of_time(self, extents: Mapping[str, Extent]) -> Verdict | None:
        """If the times are wrong, no other test means anything."""
        mend = "check the unit of the time"
        if self._share("leaping", "moving") > 0.1 and self._ticks["leaping"] > 3 * TICKS_PER_SECOND:
            text = f"the speed changes faster than a car's can; {mend}, and of the speed"
        elif self._ticks["moving"] > 30 * _MINUTE and not self._ticks["changing"] and _range(extents["speed"]) > 10:
            text = f"the speed changes far more slowly than a car's does, as if milliseconds were seconds; {mend}"
        else:
            return None
        return Verdict("speed against time", Outcome.WRONG, text, (*DRIVING, "longitudinal_accel", "heading"))

    def verdicts(self, channels: Collection[str], extents: Mapping[str, Extent]) -> Iterator[Verdict]:
        if "speed" not in channels:
            return
        fractions = self._fractions(extents)
        for pedal, judge in (("accelerator", self._accelerator), ("brake", self._brake)):
            if pedal in fractions:
                text = f"it never goes above 1 %; {self._declared.fraction(pedal)}"
                yield Verdict(pedal, Outcome.WRONG, text, (pedal,))
            elif pedal in channels:
                yield Verdict(
                    f"{pedal} against speed's slope",
                    *judge(self._asked or pedal not in extents or _range(extents[pedal]) < 1),
                    (pedal,),
                )
        for subject, text, suspects in self._impossibilities(extents):
            yield Verdict(subject, Outcome.WRONG, text, suspects)

    def suspicions(self, extents: Mapping[str, Extent]) -> Iterator[Verdict]:
        """What the size of a channel tells of its unit. They count only where no other channel can test that."""
        declared, ticks = self._declared, self._ticks
        if wheel := extents.get("steering_angle"):
            widest = max(-wheel.lowest, wheel.highest)
            still = ticks["steered"] >= _MINUTE and self._share("hardly steered", "steered") > 0.7
            # In town the turns hide that, and then the corrections at speed tell.
            in_town = ticks["steered slowly"] >= 10 * TICKS_PER_SECOND and widest > 1
            if in_town and ticks["steered at speed"] >= _MINUTE // 2:
                still |= self._share("little steered at speed", "steered at speed") > 0.75
            if still and widest < _FULL_LOCK and wheel.finest_change < 0.05:
                text = f"it moves too little to keep a car in its lane; {declared.unit('steering_angle', 'rad')}"
                yield Verdict("steering_angle", Outcome.WRONG, text, ("steering_angle",))
            elif self._share("steered beyond grip", "steering") > 0.2:
                mend = declared.check("`scale` and `unit`", "steering_angle", "speed")
                text = f"the wheel is turned further than tyres allow at that speed; {mend}"
                yield Verdict("steering_angle against speed", Outcome.WRONG, text, ("steering_angle", "speed"))
        # Simulators write pedals from 0 to 1, and with them the speed in m/s.
        is_bare = "speed" not in declared.signals and math.isclose(declared.size("speed") or 0, 1)
        if is_bare and self._fractions(extents) and (top := extents["speed"].highest) < _FASTEST:
            text = f"it never goes above {top:.0f}, beside pedals from 0 to 1; {declared.unit('speed', 'm/s')}"
            yield Verdict("speed", Outcome.WRONG, text, ("speed",))

    def _fractions(self, extents: Mapping[str, Extent]) -> list[str]:
        """The pedals that are in use and yet stay within 1 %. One at rest may flicker, but in coarser steps."""
        small = [
            pedal
            for pedal in ("accelerator", "brake")
            if pedal in extents and extents[pedal].lowest > -0.02 and 0.05 < extents[pedal].highest < 1.02
        ]
        used = self._ticks["touching accelerator"] >= 6 * self._enough
        if "accelerator" in small and used and extents["accelerator"].finest_change < 0.06:
            return small
        if self._share("touching brake and slowing", "touching brake") > 0.6 and _range(extents["brake"]) > 0.05:
            return small if "brake" in small else []
        return []

    def _impossibilities(self, extents: Mapping[str, Extent]) -> Iterator[tuple[str, str, tuple[str, ...]]]:
        declared, ticks = self._declared, self._ticks
        if self._share("fast in park or reverse", "fast") > 0.1:
            yield (
                "gear against speed",
                f"park or reverse above 50 km/h; {declared.check('`states`', 'gear')}",
                ("gear",),
            )
        # A receiver's speed stays at 0 through a car park, but is not exactly that all along.
        is_stuck = "speed" in extents and not _range(extents["speed"])
        if (self._asked or is_stuck) and self._share("turning on the spot", "turning") > 0.8:
            mend = declared.check("`bits` and `offset`", "speed", "yaw_rate")
            yield "yaw_rate against speed", f"the car turns while its speed is 0; {mend}", ("speed", "yaw_rate")
        far_back = self._share("backwards", "moving") > 0.8 and (self.has_driven or extents["speed"].lowest < -40)
        if far_back and extents["speed"].lowest < -FORWARD_SPEED:
            yield "speed", f"it goes down as if the car only reversed; {declared.negation('speed')}", ("speed",)
        if is_stuck and (sign := self._sign_of_changing_speed()):
            yield "speed", f"it never changes, though {sign}; {declared.check(_PLACE, 'speed')}", ("speed",)
        for name in ("steering_angle", "yaw_rate", "lateral_accel"):
            if name in extents and not _range(extents[name]) and ticks["swinging"] >= 4 * self._enough:
                yield name, f"it never changes, though the car turns; {declared.check(_PLACE, name)}", (name,)
        heading = extents.get("heading")
        if heading and 1 < _range(heading) <= heading.highest < math.tau + 0.01 and ticks["cornering"] >= self._enough:
            text = f"it stays under 7 degrees while the car turns; {declared.unit('heading', 'rad')}"
            yield "heading", text, ("heading",)

    def _sign_of_changing_speed(self) -> str | None:
        ticks = self._ticks
        if ticks["moving"]:
            return "the car brakes" if ticks["braking firmly"] >= self._enough else None
        if ticks["travelling"] >= 5 * self._enough:
            return "the positions move"
        return "the accelerator is worked for over a minute" if ticks["accelerating in gear"] > _MINUTE else None

    def _accelerator(self, may_be_dead: bool) -> tuple[Outcome, str]:
        fit, name = self._accelerating.fit(), self._declared.name("accelerator")
        mend = self._declared.check(_PLACE, "accelerator")
        if may_be_dead and self._share("hard start without accelerator", "hard start") > 0.8:
            return Outcome.WRONG, f"the car pulls away hard with {name} at rest; {mend}"
        is_inverted = self._share("slowing with accelerator down", "slowing") > 0.9
        is_sure = self._asked or (fit.correlation < -0.5 and self._share("far down", "driving") > 0.5)
        if is_inverted or (is_sure and fit.is_clear and fit.correlation < 0):
            return Outcome.WRONG, f"the car slows as {name} rises, whereas it must read 0 at rest; {mend}"
        if not fit.is_clear or fit.correlation < 0:
            return Outcome.UNTOLD, TOO_LITTLE
        return Outcome.OK, f"more pedal gives more acceleration, correlation {fit.correlation:.2f}"

    def _brake(self, may_be_dead: bool) -> tuple[Outcome, str]:
        slowing = self._share("braking and slowing", "braking")
        name, mend = self._declared.name("brake"), self._declared.check(_PLACE, "brake")
        if may_be_dead and self._share("hard stop without brake", "hard stop") > 0.8:
            return Outcome.WRONG, f"the car stops hard with {name} at rest; {mend}"
        is_habit = self._ticks["braking"] > _MINUTE and self._share("braking", "driving") > 0.4
        if (self._asked or is_habit) and self._share("braking and gaining", "braking") > max(slowing, 0.25):
            return Outcome.WRONG, f"the car gains speed while {name} is pressed; {mend}"
        if slowing > 0.6:
            return Outcome.OK, f"the car slows in {slowing:.0%} of the time that it is pressed"
        pressed = self._share("braking" if self._asked else "braking firmly", "driving")
        if self._ticks["driving"] > 10 * self._enough and pressed > 0.8:
            return Outcome.WRONG, f"{name} is pressed nearly all the way; {mend}"
        return Outcome.UNTOLD, TOO_LITTLE

    def _share(self, part: str, whole: str) -> float:
        """0 if there is too little of the whole."""
        return self._ticks[part] / self._ticks[whole] if self._ticks[whole] >= self._enough else 0.0


def _range(extent: Extent) -> float:
    return extent.highest - extent.lowest


def _sweep(values: Floats) -> Floats:
    """For each tick, the range of the values in its window."""
    windows = values.reshape(-1, WINDOW_TICKS)
    return np.asarray((np.fmax.reduce(windows, axis=1) - np.fmin.reduce(windows, axis=1)).repeat(WINDOW_TICKS))


def _of_speed(stretch: Stretch, moving: Mask) -> dict[str, Mask]:
    speed, gear, yaw_rate = np.abs(stretch["speed"]), stretch["gear"], np.abs(stretch["yaw_rate"])
    fast = (speed > 50) & np.isfinite(gear)
    turning = (yaw_rate > 3) & np.isfinite(speed)
    turns = np.fmax(_sweep(stretch["yaw_rate"]), _sweep(stretch["course_rate"])) > 10
    return {
        "leaping": moving & (np.abs(stretch["speed_slope"]) > HARDEST),
        "changing": _sweep(speed) > 1.5,
        "swinging": moving & (turns | (_sweep(stretch["lateral_accel"]) > 2.5)),
        "backwards": stretch["speed"] < -_MOVING,
        "fast": fast,
        "fast in park or reverse": fast & ((gear == GEARS["park"]) | (gear == GEARS["reverse"])),
        "turning": turning,
        "turning on the spot": turning & (speed < 0.5),
        "cornering": moving & (np.fmax(yaw_rate, np.abs(stretch["course_rate"])) > 10),
        "travelling": (stretch[POSITION] > 30) & (gear != GEARS["park"]),
    }


def _of_pedals(stretch: Stretch, driving: Mask) -> dict[str, Mask]:
    change, brake, accelerator = stretch["speed_slope"], stretch["brake"], stretch["accelerator"]
    manual = stretch["automation"] == 0
    braking, touching = driving & (brake > _PRESSED), driving & (brake > _PRESSED / 100)
    lasting = stretch["slow_speed_slope"]
    hard_stop = driving & (lasting < np.where(manual, -3.0, -4.5))
    hard_start = driving & (lasting > np.where(manual, 1.5, 2.0))
    return {
        "far down": driving & (accelerator > 30),
        "braking": braking,
        "braking firmly": driving & (brake > 25),
        "braking and slowing": braking & (change < -0.2),
        "braking and gaining": braking & (change > 0.2),
        "touching brake": touching,
        "touching brake and slowing": touching & (lasting < -0.3),
        "slowing": driving & (lasting < -1) & np.isfinite(accelerator),
        "slowing with accelerator down": driving & (lasting < -1) & (accelerator > 50),
        "accelerating in gear": (_sweep(accelerator) > _PRESSED) & ~(stretch["gear"] < GEARS["drive"]),
        "touching accelerator": driving & (accelerator > _PRESSED / 100),
        "hard stop": hard_stop & np.isfinite(brake),
        "hard stop without brake": hard_stop & (np.abs(brake) < 0.5),
        "hard start": hard_start & np.isfinite(accelerator),
        "hard start without accelerator": hard_start & (accelerator < 0.5),
    }


def _of_wheel(stretch: Stretch, driving: Mask) -> dict[str, Mask]:
    angle = np.where(driving, stretch["steering_angle"], np.nan)
    sweep = _sweep(angle)
    steered, at_speed = driving & (sweep > 1e-6), stretch["speed"] > _AT_SPEED
    return {
        "steering": np.isfinite(angle),
        "steered": steered,
        "hardly steered": steered & (sweep < _STILL_WHEEL),
        "steered slowly": steered & ~at_speed,
        "steered at speed": steered & at_speed,
        "little steered at speed": steered & at_speed & (sweep < 2 * _STILL_WHEEL),
        "steered beyond grip": driving & (np.abs(steered_sideways(stretch)) > HARDEST),
    }
