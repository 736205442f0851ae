"""States as the flat columns of a table: the same names and values in data frames, CSV and Parquet.

docs/python.md lists them. A new column is one line in `_FIELDS`.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain, islice, repeat
from typing import Any, NamedTuple, TypeAlias

from driveload.core.state import COMPONENTS, State
from driveload_native.field_runs import field_runs

Cell: TypeAlias = float | int | bool | str | None
# A column's type, and the keys and positions that lead to its value from its field of the state.
_Source: TypeAlias = tuple[type, *tuple[str | int, ...]]

FORECAST_HORIZONS_S = (60, 120, 240)
_STATES_AT_ONCE = 600  # so that a long drive's are not all in memory

_FIELDS: dict[str, dict[str, _Source]] = {
    "t": {"t": (float,)},
    "workload": {
        "p_high": (float, "p_high"),
        "level": (str, "level"),
        "unfamiliar_speed": (bool, "unfamiliar_speed"),
    },
    "gate": {"gate": (str,)},
    "why": {"reason": (str, "reason"), "reason_signals": (str, "signals")},
    "motion": {"motion": (str,)},
    "stale": {"stale": (str,)},
    "frozen": {"frozen": (str,)},
    "messages": {
        "messages_held": (int, "held"),
        "messages_deliver": (str, "deliver"),
        "messages_expired": (str, "expired"),
        "speech": (str, "speech", "status"),
    },
    "driver": {
        "driver": (str, "name"),
        "norm_maturity": (float, "norm_maturity"),
        "low_ratio": (float, "low_ratio"),
    },
    "road": {"road": (str,)},
    "route": {
        "route_speed_limit": (float, "speed_limit"),
        "route_junction_m": (float, "junction_m"),
        "route_give_way": (bool, "give_way"),
    },
    "profile": {
        "profile": (str, "class"),
        "profile_confidence": (float, "confidence"),
        "profile_source": (str, "source"),
        "profile_simulated": (bool, "simulated"),
    },
    "distraction": {
        "p_distracted": (float, "p"),
        "distraction": (str, "level"),
        "distraction_kind": (str, "kind"),
    },
    "components": {
        **{f"components_{name}": (float, name) for name in ("overall", *COMPONENTS)},
        "components_simulated": (str, "simulated"),
    },
    "forecast": {
        "forecast_of": (str, "of"),
        **{
            f"forecast_{seconds}s{suffix}": (float, "ahead", position, key)
            for position, seconds in enumerate(FORECAST_HORIZONS_S)
            for suffix, key in (("", "value"), ("_low", "low"), ("_high", "high"))
        },
    },
    "assistance": {
        "situation": (str, "situation"),
        "assistance_automation": (bool, "automation"),
        "takeover": (str, "takeover"),
    },
    "trust": {
        "trust": (float, "value"),
        "trust_level": (int, "level"),
        "trust_source": (str, "source"),
        "trust_simulated": (bool, "simulated"),
    },
    "style": {"style": (str, "recommended"), "style_simulated": (bool, "simulated")},
    "advice": {"advice": (str,)},
    "advisor": {"advice_due": (str, "due")},
    "pdt": {
        "pdt_status": (str, "status"),
        "pdt_lit": (bool, "lit"),
        "pdt_hit_rate": (float, "hit_rate"),
        "pdt_mean_response_ms": (float, "mean_response_ms"),
    },
    "visual": {"visual_gate": (str, "gate"), "visual_reason": (str, "reason")},
}

# The type of each column, in order. Any cell but those of `t`, `level`, `gate` and `reason` may also be None.
COLUMNS: Mapping[str, type] = {name: source[0] for columns in _FIELDS.values() for name, source in columns.items()}


class Runs(NamedTuple):
    """A column, as values and the number of ticks that each lasts. Most change seldom, so this is quick to make."""

    values: list[Cell]
    lengths: list[int]


def columns_of(states: Sequence[State], names: Collection[str] = COLUMNS) -> dict[str, list[Cell]]:
    """A cell for each state. A list, such as that of the stale channels, becomes its items with spaces between."""
    return {name: list(chain.from_iterable(map(repeat, *runs))) for name, runs in runs_of(states, names).items()}


def runs_of(states: Iterable[State], names: Collection[str] = COLUMNS) -> dict[str, Runs]:
    """A field that the states lack, as those of an earlier release may, gives empty cells."""
    return runs_of_spells(zip(states, repeat(1)), names)


def runs_of_spells(spells: Iterable[tuple[State, int]], names: Collection[str]) -> dict[str, Runs]:
    """Of states, each with the number of ticks that it stands for."""
    runs = {name: Runs([], []) for name in names}
    fields = tuple(field for field, columns in _FIELDS.items() if not runs.keys().isdisjoint(columns))
    remaining = iter(spells)
    # The engine publishes the very same object until a field changes, so nothing needs comparing.
    while found := field_runs(islice(remaining, _STATES_AT_ONCE), fields):
        for field, (values, lengths) in zip(fields, found, strict=True):
            for name, source in _FIELDS[field].items():
                if name in runs:
                    runs[name].values.extend(_cells(values, *source))
                    runs[name].lengths.extend(lengths)
    return runs


def _cells(values: list[Any], kind: type, *path: str | int) -> list[Cell]:
    for key in path:
        if isinstance(key, int):
            values = [value[key] if value else None for value in values]
        else:
            values = [value.get(key) if value else None for value in values]
    if path == ("unfamiliar_speed",):  # the state has it only while it is true
        return [bool(value) for value in values]
    if kind is str:
        return [" ".join(map(str, value)) if isinstance(value, list) else value for value in values]
    return [None if value is None else kind(value) for value in values]
