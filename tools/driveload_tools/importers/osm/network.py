"""Roads as a network: where its junctions are, and which way a car most probably goes on at each node.

Arc 2i is link i driven forward, and arc 2i + 1 is the same link driven backward.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from driveload.core.state import ROADS
from driveload.roads.fixes import METRES_PER_DEGREE
from driveload_tools.importers.osm.reading import Extract
from driveload_tools.importers.osm.tags import Control

Array = NDArray[Any]
JUNCTION, URBAN, COUNTRY, MOTORWAY = map(ROADS.index, ("junction", "urban", "country", "motorway"))
UNDECIDED = -1
NO_ARC = -1
METRES_PER_STEP = METRES_PER_DEGREE / 1e7
LONGEST_LINK_M = 20_000  # a longer one has a misplaced node
MOST_ARMS = 12
SHARPEST_TURN = 150
FORK_ANGLE = 60  # the carriageways of a road that divides lie within this
# Against the degrees of a turn.
PER_RANK_LOWER = 25
ONTO_SLIP_ROAD = 40
ONTO_OTHER_NAME = 30
ROUND_AGAIN = 100


class Links(NamedTuple):
    """The straight pieces between neighbouring nodes. Arrays of two columns are of start and end, or of the arcs."""

    nodes: Array  # numbered from 0
    latitude: Array
    longitude: Array
    east: Array  # metres
    north: Array
    open: Array
    limit: Array
    road: Array
    rank: Array
    slip: Array
    name: Array
    control: Array  # what stands at the end of each arc,
    facing: Array  # and whether it faces that arc (1), faces away (-1) or does not say (0)

    def only(self, chosen: Array) -> "Links":
        return Links(*(values[chosen] for values in self))

    @property
    def bearings(self) -> Array:
        """Of each arc, in degrees."""
        forward = np.degrees(np.arctan2(self.east, self.north))
        return np.column_stack([forward, forward + 180]).ravel()


def links_of(extract: Extract) -> Links:
    placed, way, node = extract.placed, extract.way, extract.node
    first = np.flatnonzero((way[:-1] == way[1:]) & placed[:-1] & placed[1:] & (node[:-1] != node[1:]))
    ends = np.column_stack([first, first + 1])
    nodes = np.unique(node, return_inverse=True)[1].astype(np.int32)[ends]
    latitude, longitude = extract.latitude[ends], extract.longitude[ends]
    north = np.diff(latitude.astype(float))[:, 0] * METRES_PER_STEP
    east = np.diff(longitude.astype(float))[:, 0] * METRES_PER_STEP * np.cos(np.radians(latitude[:, 0] / 1e7))
    rows = [(ROADS.index(kind.road) if kind.road else UNDECIDED, *kind[1:]) for kind in extract.kinds]
    kind = np.array(rows, np.int16)[extract.kind[way[first]]]
    links = Links(
        *(nodes, latitude, longitude, east.astype(np.float32), north.astype(np.float32)),
        *(kind[:, 3:5] > 0, kind[:, 5:7], kind[:, 0], kind[:, 1], kind[:, 2] > 0, extract.name[way[first]]),
        *(extract.control[ends[:, ::-1], 0], extract.control[ends[:, ::-1], 1] * np.array([1, -1], np.int8)),
    )
    # A road that is drawn twice would make a junction of each of its nodes.
    pair = nodes.min(axis=1).astype(np.int64) << 32 | nodes.max(axis=1)
    once = np.zeros(len(pair), bool)
    once[np.unique(pair, return_index=True)[1]] = True
    return links.only(once & (np.hypot(east, north) <= LONGEST_LINK_M))


def junctions(links: Links) -> Array:
    """For each node: is it on a roundabout, or do three arms meet there, other than where a road only divides?"""
    count = links.nodes.max() + 1
    tails, leaves, arrives = links.nodes.ravel(), links.open.ravel(), links.open[:, ::-1].ravel()

    def total(of_arcs: Array) -> Array:
        return np.bincount(tails, of_arcs, count)

    arms, ways_in, ways_out = np.bincount(tails), total(arrives), total(leaves)
    motorway_exit = (ways_in == 1) & (total(np.repeat(links.road == MOTORWAY, 2)) >= 2)
    one_way, bearings = leaves != arrives, np.radians(links.bearings)
    spread = np.hypot(total(one_way * np.sin(bearings)), total(one_way * np.cos(bearings)))
    dividing = (arms == 3) & (ways_in == 2) & (ways_out == 2) & (spread > 2 * np.cos(np.radians(FORK_ANGLE / 2)))
    is_mini = links.control[:, ::-1].ravel() == Control.MINI_ROUNDABOUT
    on_roundabout = total(np.repeat(links.road == JUNCTION, 2) | is_mini) > 0
    return np.asarray(on_roundabout | ((arms >= 3) & ~motorway_exit & ~dividing))


def turns(links: Links, arcs: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For one arm of each node at a time: the arcs that can turn into it, its own arc, and the turn in degrees."""
    tails, heads = links.nodes.ravel(), links.nodes[:, ::-1].ravel()
    bearings, by_tail, arms = links.bearings, np.argsort(tails, kind="stable"), np.bincount(tails)
    firsts = np.cumsum(arms) - arms
    for arm in range(MOST_ARMS):
        arcs = arcs[arms[heads[arcs]] > arm]
        onward = by_tail[firsts[heads[arcs]] + arm]
        turning, onward = arcs[onward != arcs ^ 1], onward[onward != arcs ^ 1]
        yield turning, onward, np.abs((bearings[onward] - bearings[turning] + 180) % 360 - 180)


def successors(links: Links) -> Array:
    """For each arc, the one that goes on straightest, on a road of the same name and no less importance.

    An arc against a one-way road has one too, by which the car looks behind it.
    """
    heads, is_open = links.nodes[:, ::-1].ravel(), links.open.ravel()
    arms = np.bincount(heads)
    best, least = np.full(len(heads), NO_ARC, np.int32), np.full(len(heads), np.inf, np.float32)
    for arcs, onward, turn in turns(links, np.arange(len(heads), dtype=np.int32)):
        cost = turn + _reluctance(links, arcs >> 1, onward >> 1)
        possible = is_open[onward] | ~is_open[arcs]
        better = possible & ((turn <= SHARPEST_TURN) | (arms[heads[arcs]] == 2)) & (cost < least[arcs])
        best[arcs[better]], least[arcs[better]] = onward[better], cost[better]
    return best


def _reluctance(links: Links, here: Array, onward: Array) -> Array:
    """A roundabout is left by the first road that is as important as itself."""
    lower, circling = np.maximum(links.rank[onward] - links.rank[here], 0), links.road[here] == JUNCTION
    ordinary = (
        PER_RANK_LOWER * lower
        + ONTO_SLIP_ROAD * (links.slip[onward] & ~links.slip[here])
        + ONTO_OTHER_NAME * (links.name[onward] != links.name[here])
    )
    return np.asarray(np.where(circling, ROUND_AGAIN * ((links.road[onward] == JUNCTION) + 2 * lower), ordinary))
