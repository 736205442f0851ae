"""Lays a network of roads out as the segments of a road table, each with who must give way at its end."""

from itertools import product

import numpy as np

from driveload_native.roads import GIVE_WAY, LONGEST, OPEN, ROW_BITS, SEGMENT, TO_JUNCTION
from driveload_tools.importers.osm.network import (
    COUNTRY,
    JUNCTION,
    METRES_PER_STEP,
    NO_ARC,
    UNDECIDED,
    URBAN,
    Array,
    Links,
    junctions,
    successors,
    turns,
)
from driveload_tools.importers.osm.tags import Control

LONGEST_APPROACH_M = 50  # a sign or a signal further from a junction is not that junction's
WITHIN_JUNCTION_M = 25  # a crossing or another junction so near is worked by the same signals
MOST_HOPS = 50
STRAIGHT_ON = 40  # degrees of turn

CELL_M = 150
TOWN_STREETS_M = 500  # in the nine cells around a place


def must_give_way(links: Links, is_junction: Array, following: Array) -> Array:
    """For each arc: does it end at a junction at which a driver waits for a gap, and not for a green light?"""
    approaches = _Approaches(links, is_junction, following)
    at_node = np.where(approaches.arriving, links.control.ravel(), Control.NONE)
    signed = approaches.having(Control.GIVE_WAY, Control.STOP)
    own_signals = approaches.having(Control.SIGNALS) | (at_node == Control.SIGNALS)
    crossing = approaches.having(Control.CROSSING_SIGNALS, within=WITHIN_JUNCTION_M)
    signals = approaches.at_any_arm(own_signals | crossing)
    signals |= approaches.coming_from(signals)

    minor = _on_minor_road(links, approaches, signed)
    all_alike = (at_node == Control.GIVE_WAY) & ~approaches.at_any_arm(minor)
    on_ring = approaches.arriving & np.repeat(links.road == JUNCTION, 2)
    entering_ring = approaches.at_any_arm(on_ring) | (at_node == Control.MINI_ROUNDABOUT)
    by_sign = signed | all_alike | (at_node == Control.STOP)
    by_layout = (minor | entering_ring) & ~on_ring
    # A lane with a sign of its own passes by the other lanes' signals.
    return np.asarray(approaches.arriving & ((by_sign & ~own_signals) | (by_layout & ~signals)))


class _Approaches:
    """An approach is known by its last arc, which ends at the junction's node."""

    def __init__(self, links: Links, is_junction: Array, following: Array) -> None:
        self._links, self._following, self._nodes = links, following, len(is_junction)
        self.heads = links.nodes[:, ::-1].ravel()
        self._open, self._at_junction = links.open.ravel(), is_junction[self.heads]
        self.arriving = self._open & self._at_junction

    def at_any_arm(self, of_arcs: Array) -> Array:
        """Spreads what holds for one approach to all of its junction's."""
        return np.asarray(np.bincount(self.heads[of_arcs], minlength=self._nodes)[self.heads] > 0)

    def having(self, *controls: Control, within: float = LONGEST_APPROACH_M) -> Array:
        """Those with such a node on them. One that does not say whom it faces is for the nearer junction."""
        facing = self._links.facing.ravel()
        arcs = np.flatnonzero(np.isin(self._links.control.ravel(), controls) & self._open & ~self._at_junction)
        arcs = arcs[facing[arcs] >= 0]
        last, metres = self._ends(self._following[arcs])
        nearest = np.full(self._nodes, np.inf)
        np.minimum.at(nearest, self.heads[arcs], metres)
        return self._marked(last[(metres <= within) & ((facing[arcs] > 0) | (metres == nearest[self.heads[arcs]]))])

    def coming_from(self, junctions: Array) -> Array:
        """Those that begin a few metres back, at one of these junctions, as between two carriageways."""
        last, metres = self._ends(np.flatnonzero(junctions) ^ 1)
        return self._marked(last[metres <= WITHIN_JUNCTION_M])

    def _ends(self, arcs: Array) -> tuple[Array, Array]:
        """The approach that each arc is on, and the metres from its start to the junction, or infinity."""
        arcs, metres = arcs.copy(), np.zeros(len(arcs))
        going = np.arange(len(arcs))
        for _ in range(MOST_HOPS):
            going = going[arcs[going] != NO_ARC]
            link = arcs[going] >> 1
            metres[going] += np.hypot(self._links.east[link], self._links.north[link])
            going = going[~self._at_junction[arcs[going]]]
            arcs[going] = self._following[arcs[going]]
        metres[going] = np.inf
        return arcs, np.where(arcs == NO_ARC, np.inf, metres)

    def _marked(self, arcs: Array) -> Array:
        return np.bincount(arcs, minlength=len(self.heads)) > 0


def _on_minor_road(links: Links, approaches: _Approaches, signed: Array) -> Array:
    """It meets traffic from the side, on a greater road or on an equal one that goes through where its own ends."""
    heads = approaches.heads
    rank = np.repeat(2 * links.rank + links.slip, 2)  # a slip road is a little less than its road
    has_priority = approaches.arriving & ~signed
    meets_greater, meets_equal, meets_lesser = np.zeros((3, len(heads)), bool)
    straightest = np.full(len(heads), 180, np.float32)
    for arcs, onward, turn in turns(links, np.flatnonzero(approaches.at_any_arm(approaches.arriving))):
        from_side = has_priority[onward ^ 1] & (turn > STRAIGHT_ON)
        meets_greater[arcs] |= from_side & (rank[onward] < rank[arcs])
        meets_equal[arcs] |= from_side & (rank[onward] == rank[arcs])
        meets_lesser[arcs] |= rank[onward] > rank[arcs]
        straightest[arcs] = np.minimum(straightest[arcs], turn)
    through = np.full(heads.max() + 1, 180, np.float32)
    np.minimum.at(through, heads, straightest)
    is_stem = (np.bincount(heads)[heads] == 3) & (through[heads] <= STRAIGHT_ON) & (straightest > through[heads] + 1)
    ends_at_t = is_stem & meets_equal & ~meets_lesser & ~approaches.at_any_arm(signed)
    return np.asarray(approaches.arriving & (meets_greater | ends_at_t))


def pieces_of(links: Links) -> Array:
    """Into how many segments each link is cut, so that a lookup need search only nearby."""
    return np.asarray(np.hypot(links.east, links.north) * 10 // LONGEST + 1, np.int64)


def segments_of(links: Links) -> Array:
    pieces = pieces_of(links)
    link = np.repeat(np.arange(len(pieces), dtype=np.int32), pieces)
    firsts, lasts = np.cumsum(pieces) - pieces, np.cumsum(pieces) - 1
    segments = np.zeros(len(link), SEGMENT)
    middle = (np.arange(len(link)) - firsts[link] + 0.5) / pieces[link]
    for name, ends in ("latitude", links.latitude), ("longitude", links.longitude):
        segments[name] = np.rint(ends[link, 0] + middle * (ends[:, 1] - ends[:, 0])[link])
    for name, metres in ("east", links.east), ("north", links.north), ("length", np.hypot(links.east, links.north)):
        segments[name] = np.rint(10 * metres / pieces)[link]
    segments["limit"] = links.limit[link]
    segments["road"] = _decided(links.road[link], segments)

    is_junction, following = junctions(links), successors(links)
    gives_way = must_give_way(links, is_junction, following).reshape(-1, 2)
    at_end = (TO_JUNCTION * is_junction[links.nodes[:, ::-1]] + GIVE_WAY * gives_way).astype(np.uint8)
    flags = (links.open @ [OPEN, OPEN << 1]).astype(np.uint8)[link]
    flags[lasts] |= at_end[:, 0]
    flags[firsts] |= at_end[:, 1] << 1
    segments["flags"] = flags

    onward = np.arange(2 * len(link), dtype=np.int32).reshape(-1, 2) + np.array([2, -2], np.int32)
    entries = np.column_stack([2 * firsts, 2 * lasts + 1]).ravel()
    onward[lasts, 0], onward[firsts, 1] = np.where(following == NO_ARC, NO_ARC, entries[following]).reshape(-1, 2).T

    order = np.lexsort((segments["longitude"], segments["latitude"] >> ROW_BITS))
    moved_to = np.empty(len(order), np.int32)
    moved_to[order] = np.arange(len(order))
    segments["next"] = np.where(onward == NO_ARC, NO_ARC, 2 * moved_to[onward >> 1] + (onward & 1))
    return segments[order]


def _decided(road: Array, segments: Array) -> Array:
    """A road whose tags do not say is urban where town streets are dense around it."""
    undecided, streets = np.flatnonzero(road == UNDECIDED), segments[road == URBAN]
    nearby = np.zeros(len(undecided))
    if len(streets):
        cells, cell = np.unique(_cells(streets, 0, 0), return_inverse=True)
        metres, asking = np.bincount(cell, streets["length"] / 10), segments[undecided]
        for north, east in product((-1, 0, 1), repeat=2):
            wanted = _cells(asking, north, east)
            at = np.minimum(np.searchsorted(cells, wanted), len(cells) - 1)
            nearby += metres[at] * (cells[at] == wanted)
    road[undecided] = np.where(nearby >= TOWN_STREETS_M, URBAN, COUNTRY)
    return road


def _cells(segments: Array, north: int, east: int) -> Array:
    steps = CELL_M / METRES_PER_STEP
    row = segments["latitude"] // steps + north
    column = segments["longitude"] * np.cos(np.radians(row * steps / 1e7)) // steps + east
    return np.asarray(row * 2**20 + column, np.int64)
