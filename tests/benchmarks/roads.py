"""A lookup on the map of a village and on that of a country: its time, and the memory of the process that makes it."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from measure import Figure, require

from driveload.roads.fixes import METRES_PER_DEGREE
from driveload.roads.table import header_for
from driveload_tools.importers.osm.network import links_of
from driveload_tools.importers.osm.reading import Extract
from driveload_tools.importers.osm.segments import segments_of
from driveload_tools.importers.osm.tags import way_of

BLOCK_M = 100
SMALL, LARGE = 50, 1500  # streets each way
LOOKUPS = 50_000
# In a process of its own: to and fro along the streets at 20 m a fix, for 1,000 km.
DRIVE = """
import json, re, sys, time
from pathlib import Path
from driveload.roads.fixes import METRES_PER_DEGREE, Fix
from driveload.roads.table import RoadTable

block, streets, lookups = map(int, sys.argv[2:])
fixes, side = [], block * (streets - 1)
for metres in range(0, 20 * lookups, 20):
    lap, east = divmod(metres, side)
    east, heading = (side - east, 270) if lap % 2 else (east, 90)
    fixes.append(Fix((lap * 37 % streets * block + 2) / METRES_PER_DEGREE, east / METRES_PER_DEGREE, heading))
with RoadTable.verified(Path(sys.argv[1])) as table:
    began = time.process_time()
    found = sum(table.route(fix).road is not None for fix in fixes)
    seconds = time.process_time() - began
    kb = dict(re.findall(r"(\\w+):\\s*(\\d+) kB", Path("/proc/self/status").read_text()))
print(json.dumps([found, seconds / lookups, 1024 * int(kb["RssAnon"]), 1024 * int(kb["VmHWM"])]))
"""


def write_town(path, streets):
    """A square of streets on the equator, with crossroads at every block."""
    grid = np.arange(streets**2).reshape(streets, streets)
    node = np.concatenate([grid.ravel(), grid.T.ravel()])
    places = (np.rint(part * BLOCK_M / METRES_PER_DEGREE * 1e7).astype(np.int32) for part in divmod(node, streets))
    ways = np.arange(2 * streets, dtype=np.int32)
    kinds, no_signs = [way_of({"highway": "residential"})], np.zeros((len(node), 2), np.int8)
    extract = Extract(kinds, 0 * ways, ways, ways.repeat(streets), node, *places, no_signs)
    segments = segments_of(links_of(extract))
    path.write_bytes(header_for(segments) + segments.tobytes())


def measured(path, streets):
    write_town(path, streets)
    words = [sys.executable, "-c", DRIVE, path, *map(str, (BLOCK_M, streets, LOOKUPS))]
    found, *amounts = json.loads(subprocess.run(words, check=True, capture_output=True).stdout)
    require(found == LOOKUPS, f"only {found} fixes were found on the map")
    return f"{path.stat().st_size / 1e6:.3g} MB map", *amounts


def figures():
    with tempfile.TemporaryDirectory() as folder:
        small, large = (measured(Path(folder) / "town.roads", streets) for streets in (SMALL, LARGE))
    yield Figure(f"a lookup, {large[0]}", "ns", large[1], small[0], small[1], at_most=2)
    yield Figure(f"own memory, {large[0]}", "MB", large[2], small[0], small[2], at_most=1.05)
    yield Figure("peak memory", "MB", large[3], small[0], small[3])
