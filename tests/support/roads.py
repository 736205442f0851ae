"""Small maps, drawn in metres east and north of one place, and drives over them."""

import math
from xml.sax.saxutils import quoteattr

from driveload.cli.main import main
from driveload.roads.fixes import METRES_PER_DEGREE, Fix

ORIGIN = (60.0, -9.0)
EAST, NORTH, WEST = 90, 0, 270


def place(east, north):
    latitude = ORIGIN[0] + north / METRES_PER_DEGREE
    return latitude, ORIGIN[1] + east / METRES_PER_DEGREE / math.cos(math.radians(ORIGIN[0]))


def fix(east, north, heading=None):
    return Fix(*place(east, north), heading)


def way(highway, *points, **tags):
    """Ways that have a point in common share its node. In a tag's key, __ stands for a colon."""
    return points, {"highway": highway} | {key.replace("__", ":"): str(value) for key, value in tags.items()}


def osm_text(*ways, nodes=None):
    """`nodes` has the tags of some points."""
    points = dict.fromkeys(point for points, _ in ways for point in points)
    ids = {point: number for number, point in enumerate(points, 1)}
    node = '<node id="{}" lat="{:.7f}" lon="{:.7f}">{}</node>'
    lines = [node.format(ids[point], *place(*point), _tags((nodes or {}).get(point, {}))) for point in ids]
    for number, (points, tags) in enumerate(ways, 1):
        lines += [f'<way id="{number}">', *(f'<nd ref="{ids[point]}"/>' for point in points)]
        lines += [_tags(tags), "</way>"]
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', '<osm version="0.6">', *lines, "</osm>\n"])


def _tags(tags):
    return "".join(f'<tag k="{key}" v={quoteattr(value)}/>' for key, value in tags.items())


def converted(extract, out):
    assert main(["map", str(extract), "--out", str(out)]) == 0
    return out


def road_table(folder, *ways, nodes=None):
    (folder / "map.osm").write_text(osm_text(*ways, nodes=nodes))
    return converted(folder / "map.osm", folder / "map.roads")


# A road east, out of a town at 600 m, with crossroads at 300 m and 1,000 m.
HIGH_STREET = (
    way("primary", (0, 0), (300, 0), (600, 0), maxspeed=50),
    way("primary", (600, 0), (1000, 0), (2000, 0), maxspeed=100),
    way("residential", (300, -100), (300, 0), (300, 100)),
    way("tertiary", (1000, -500), (1000, 0), (1000, 500)),
)


def write_drive(path, seconds, speed=15, lost_from=math.inf):
    """East from the origin at so many metres a second, with a fix each second."""
    rows = ["t,speed,steering_angle,accelerator,latitude,longitude"]
    for tick in range(10 * seconds):
        t = tick / 10
        position = "{:.7f},{:.7f}".format(*place(speed * t, 2)) if tick % 10 == 0 and t < lost_from else ","
        rows.append(f"{t},{speed * 3.6},0,20,{position}")
    path.write_text("\n".join(rows) + "\n")
    return path
