"""Turn an OpenStreetMap extract into the road table in which the car looks up its road and the next junction."""

import logging
import re
from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np

from driveload.core.errors import UserError
from driveload.core.state import ROADS
from driveload.roads.table import MAGIC, header_for
from driveload.storage.outputs import Kind, begins, check_output, write_output
from driveload_tools.importers.osm.network import Array, links_of
from driveload_tools.importers.osm.reading import MOST_POINTS, read_extract
from driveload_tools.importers.osm.segments import pieces_of, segments_of

log = logging.getLogger(__name__)

ROAD_TABLE = Kind("a road table", begins(re.escape(MAGIC)), private=False, editable=False)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("extract", type=Path, metavar="EXTRACT", help="a .osm, .osm.pbf, .osm.bz2 or .osm.gz file")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the road table, such as town.roads")


def run(args: Namespace) -> None:
    check_output(args.out, ROAD_TABLE)
    extract = read_extract(args.extract)
    links = links_of(extract)
    if not len(links.road):
        raise UserError(f"{args.extract}: lacks the nodes of its roads; give an extract with both ways and nodes")
    if pieces_of(links).sum() > MOST_POINTS:
        raise UserError(f"{args.extract}: has more than {MOST_POINTS:,} segments of road; cut out your region")
    if lacking := np.count_nonzero(~extract.placed):
        log.info("%s: roads are cut at %d points that the extract lacks", args.extract, lacking)
    del extract
    segments = segments_of(links)
    write_output(args.out, ROAD_TABLE, b"".join([header_for(segments), segments.view(np.uint8).data]))
    print(f"{args.out}: {_summary(segments)}")
    print("Map data © OpenStreetMap contributors, under the Open Database Licence")


def _summary(segments: Array) -> str:
    km = np.bincount(segments["road"], segments["length"] / 10_000, len(ROADS))
    limited = segments["length"][segments["limit"].any(axis=1)].sum() / 10_000
    names = ["roundabouts" if road == "junction" else road for road in ROADS]
    parts = ", ".join(f"{name} {own:,.1f}" for name, own in zip(names, km, strict=True) if own)
    share = f"{100 * limited / km.sum():.0f}" if limited else "0"
    return f"{km.sum():,.1f} km of road ({parts}), {share} % with a speed limit, {segments.nbytes / 1e3:,.0f} kB"
