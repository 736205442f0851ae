"""Lays a network of roads out as the segments of a road table."""

from itertools import product

import numpy as np

from driveload_native.roads import GIVE_WAY, LONGEST, OPEN, ROW_BITS, SEGMENT, TO_JUNCTION
from driveload_tools.importers.osm.network import (
    COUNTRY,
    METRES_PER_STEP,
    NO_ARC,
    UNDECIDED,
    URBAN,
    Array,
    Links,
    junctions,
    successors,
)
from driveload_tools.importers.osm.priority import must_give_way

CELL_M = 150
TOWN_STREETS_M = 500  # in the nine cells around a place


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
