"""Who must give way at each junction: by the signs where they are mapped, and otherwise by the roads that meet."""

import numpy as np

from driveload_tools.importers.osm.network import JUNCTION, NO_ARC, Array, Links, turns
from driveload_tools.importers.osm.tags import Control

LONGEST_APPROACH_M = 50  # a sign or a signal further from a junction is not that junction's
WITHIN_JUNCTION_M = 25  # a crossing or another junction so near is worked by the same signals
MOST_HOPS = 50
STRAIGHT_ON = 40  # degrees of turn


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
