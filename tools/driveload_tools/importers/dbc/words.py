"""What DBC files call each channel and state, in English and German. Patterns are matched against `words`."""

import re
from collections.abc import Mapping
from functools import cache

from driveload.core.channels import GEARS, TURN_SIGNAL, Channel
from driveload_tools.importers.dbc.reading import DbcSignal

_STEER = r"\b(?:steer(?:ing)?|str(?:g|ng)?|sas|sw)(?: ?(?:wheel|whl))?"
_CRUISE = r"^(?:\w+ )?(?:cruise(?: ?(?:control|ctrl))?|crz|acc|scc|gra|tsk|tempomat)"
_LANE = r"\b(?:lkas?|hca|lane ?(?:keep(?:ing)?|assist|centering)|spurhalte\w*)"

# For each channel: the names that mean it, the surest first.
NAMES = {
    "speed": (
        r"\b(?:veh(?:icle)?|car|ego) ?(?:speed|spd)|\bv (?:signal|fzg|veh)\b|(?:fahrzeug|fzg) ?geschw|^speed$",
        r"\bv ref\b|^vs$|^geschwindigkeit|\b(?:xmission|forward) speed|\brad kmh",
        r"\bspeed\b|\bgeschw",
    ),
    "steering_angle": (rf"{_STEER} ?(?:angle|ang|agl|angl)\b|lenk(?:rad)?winkel|\b(?:lrw|swa)\b",),
    "steering_rate": (rf"(?:{_STEER}(?: ?ang(?:le)?)?|\bswa) ?(?:rate|speed|spd|vel)|\blenk(?:rad)?(?:w\w*)? ?gesch",),
    "accelerator": (
        r"\b(?:gas|accel(?:erator)?|acc|throttle) ?(?:pedal|pdl)|pedal gas|(?:fahr|gas)pedal|^accelerator$",
        r"^throttle(?: pos(?:ition)?)?$|pedalwert|\bpv av\b|\bcar gas\b|\baccel(?:erator)? pos",
        r"\bpedal pos|\bthrottle\b",
    ),
    "brake": (
        r"\b(?:brake|brk) ?(?:pressure|press?|prs)\b|bremsdruck\b|\bcyl(?:inder)? pres|\b(?:user|driver) brake$"
        r"|\b(?:brake|brk) ?(?:pedal|pdl|pos)|bremspedal|^brake$",
        r"\bbrake (?:force|amount)",
    ),
    "lateral_accel": (
        r"\blat(?:eral)? ?acc|\bacc(?:el(?:eration)?)? (?:lat(?:eral)?|y)\b|querbeschl|^(?:ay|y accel)$",
    ),
    "yaw_rate": (r"\byaw ?(?:rate|vel|speed)|\bgyro yaw|gier(?:rate|geschw)", r"^yaw$|\b(?:gyro|angular rate) z\b"),
    "gear": (
        r"\bgear ?(?:shifter|lever|sel\w*|pos\w*)|^gear$|fahrstufe|\bprndl?\b",
        r"\bgear\b|waehl(?:hebel|pos)|gangposition|\bshift(?:er)? (?:pos|lever)",
        r"^reverse(?: (?:gear|light|switch))?$|rueckwaertsgang|rueckfahrlicht",
    ),
    "parking_brake": (
        r"\b(?:park(?:ing)?|hand|e) ?(?:brake|brk)|(?:hand|park|feststell)bremse",
        r"\bepb stat(?:us|e)$",
    ),
    "automation": (rf"{_CRUISE} (?:active|engaged|aktiv)$|^tsk status$", rf"{_CRUISE} (?:stat(?:e|us)|mode)\b"),
    "lane_keeping": (rf"{_LANE} (?:active|engaged|aktiv|stat(?:e|us))$",),
    "longitudinal_accel": (
        r"\blong(?:itudinal)? ?acc|\bacc(?:el(?:eration)?)? (?:long(?:itudinal)?|x)\b|laengsbeschl|^(?:ax|x accel)$",
    ),
    "turn_signal": (
        r"\bblinkers?\b|\bturn ?(?:sig|ind)|\bturn(?: left| right)? (?:switch|lever|stalk)",
        r"\b(?:left|right) (?:blink|turn|indicator)\b|\b(?:blink|turn|indicator) (?:left|right)\b",
    ),
    "abs": (r"\babs (?:act(?:ive|ivity)?|aktiv|brems(?:ung)?|eingriff|regel\w*|event|intervention|operating)$",),
    "traction_control": (r"\b(?:es[pc]|vsc|vdc|tcs|traction control) (?:act(?:ive)?|ctl|eingriff|intervention)$",),
    "headway": (r"\bheadway\b|\btime ?gap\b|\bthw\b|zeitluecke",),
    "speed_limit": (r"\b(?:nav\w*|cam|tsr|road) speed ?lim|\bspeed ?lim(?:it)? (?:nav\w*|cam|tsr)\b|^spdval\b",),
}
LEFT, RIGHT = r"\b(?:left|lh|li|links|l)\b", r"\b(?:right|rh|re|rechts|r)\b"
# Signals about a quantity, rather than the quantity.
NOT_A_MEASUREMENT = (
    r"\b(?:req(?:uest(?:ed)?)?|rq|cmd|command|target|tgt|desired|set|limit|lim|max|min|offset|checksum|chksum|crc"
    r"|counter|cnt|bz|qbit|qf|quality|qualifier|valid|diag|fault|error|warning|vz|sign|fraction|torque|lead|rel|anf"
    r"|calib\w*|thresh\w*|accuracy)\b|anforderung|soll|ziel|wunsch|fehler|grenz|gradient|vorzeichen|lampe"
)
_ONE_WHEEL = r"\b(?:fl|fr|rl|rr|lf|rf|lr|vl|vr|hl|hr|front|rear|left|right)\b|radgeschw"
NOT_THIS_CHANNEL = {
    "speed": rf"{_ONE_WHEEL}|\b(?:wheels?|whl|eng(?:ine)?|motor|fan|wiper|shaft|pump|cruise|crz|acc|tsr|obj\w*"
    r"|sas|steer\w*|yaw|turbine|input|output|wind)\b|lenk|gier",
    "steering_angle": r"\b(?:rate|speed|spd|vel\w*)\b|gesch",
    "accelerator": r"brake|brems|clutch|kuppl|cruise|\brate\b",
    "brake": rf"{_ONE_WHEEL}|park|\bhand\b",
    "longitudinal_accel": r"\b(?:obj\w*|stat)\b",
    "turn_signal": rf"{RIGHT}|\b(?:def|defekt|trailer|aag|line|lane)\b",  # the right side comes with the left
    "traction_control": r"\b(?:cruise|acc|hold)\b",
    "headway": r"gesetzt|verstell|\b(?:setting|selected|obj\w*)\b",
}
# Words of a signal or its message that make it a second choice, and words of a message that make it a first.
SECOND_CHOICE = (
    r"\b(?:alt|hybrid|hydrogen|elect|(?:fc)?ev|ui|hud|dash\w*|display\w*|anz\w*|angez\w*|obd|gateway|radar|cam"
    r"|navi\w*|rough|gps)\b"
)
FIRST_HAND = r"\b(?:sensors?|esp|eps|abs|vsc|vsa|sas|lwi)\b"
SIGN = r"\b(?:vz|sign|vorzeichen)\b"
FRACTION = r"\b(?:fraction|frac|fine)\b"
NO_READING = (
    r"\b(?:sna|invalid|error|fault\w*|fail\w*|init\w*|unavailable|not (?:available|ready)|unknown|undefined|reserved"
    r"|fehler|ungueltig|unbekannt|nicht verfuegbar)\b"
)

_GEAR_WORDS = {
    "park": r"^(?:p|park\w*)$",
    "reverse": r"^(?:r|rev|reverse|rueckwaerts\w*)$",
    "neutral": r"^(?:n|neutral|leerlauf)$",
    "drive": r"^(?:[dsbletm]|ds|drive|sport|low|eco|manual|forward)$",
}
_TURN_WORDS = {
    "off": r"\b(?:off|none|no|not active|idle|neutral|inactive|aus|kein\w*)\b",
    "hazard": r"\b(?:hazards?|both|beide|warn\w*)\b",
    "left": LEFT,
    "right": RIGHT,
}
_ACTING = (
    r"\b(?:active|aktiv|engaged|regulating|regelt|override|uebertreten|brake only|applied|closed|geschlossen"
    r"|angezogen)\b"
)
_SWITCHED_ON = r"\b(?:on|ein|enabled|true|yes)\b"
_DENIED = r"^(?:not|no|nicht|kein\w*)\b|\b(?:not|nicht) (?:active|aktiv|engaged|applied|enabled|on)\b"


@cache
def words(name: str) -> str:
    """A name as lower-case words: "VehSpd_2" is "veh spd 2"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])|(?<=[A-Za-z])(?=\d)", " ", name).lower()
    plain = spaced.replace("ä", "ae").replace("ö", "oe").replace("ü", "ue")
    return " ".join(re.findall(r"[a-z0-9]+", plain))


def states_of(signal: DbcSignal, channel: Channel) -> dict[int, str | int]:
    """What the signal's raw values mean for a channel of states; empty if the DBC does not say."""
    labels = {raw: words(label) for raw, label in sorted(signal.values.items()) if raw in signal.bits.raw_values}
    if channel.states is GEARS:
        if signal.bits.length == 1 and re.search(NAMES["gear"][-1], words(signal.name)):
            return {0: "other", 1: "reverse"}
        gears = {raw: gear for raw, label in labels.items() if (gear := _gear(label))}
        return gears if "reverse" in gears.values() else {}
    if channel.states is TURN_SIGNAL:
        turns = {raw: state for raw, label in labels.items() if (state := _first_match(_TURN_WORDS, label))}
        if {"left", "right"} <= {*turns.values()}:
            return {**turns}
    return _switch(labels) or ({0: "off", 1: "on"} if signal.bits.length == 1 else {})


def is_one_side(signal: DbcSignal) -> bool:
    """Whether it can be the left or the right half of an indicator."""
    is_flag = signal.bits.length <= 2 and signal.bits.kind == "unsigned"
    return is_flag and bool(re.search(LEFT, words(signal.name))) != bool(re.search(RIGHT, words(signal.name)))


def _first_match(patterns: Mapping[str, str], text: str) -> str | None:
    return next((name for name, pattern in patterns.items() if re.search(pattern, text)), None)


def _gear(label: str) -> str | int | None:
    bare = re.sub(r"^.*\b(?:gear|gang|pos|position|stufe) | (?:gear|gang|range|position)$", "", label)
    if number := re.fullmatch(r"(?:[dms] )?([1-9]|1[0-8])(?:st|nd|rd|th)?", bare):
        return int(number[1])
    return _first_match(_GEAR_WORDS, bare)


def _switch(labels: Mapping[int, str]) -> dict[int, str | int]:
    # Beside "active", "enabled" means standing by.
    for pattern in (_ACTING, _SWITCHED_ON):
        on = {raw for raw, label in labels.items() if re.search(pattern, label) and not re.search(_DENIED, label)}
        if on:
            known = [raw for raw, label in labels.items() if not re.search(NO_READING, label)]
            return {raw: "on" if raw in on else "off" for raw in known}
    return {}
