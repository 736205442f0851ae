"""Where workload was high: along a trip's route, and pooled over all trips in a grid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from driveload.core.records import Floats
from driveload_tools.report.blocks import (
    GREY,
    INK,
    P_HIGH,
    PALE,
    WIDTH,
    Block,
    Picture,
    Section,
    absent,
    label,
    picture,
    workload_colours,
)
from driveload_tools.report.data import ReportData
from driveload_tools.report.survey import SurveyedTrip
from driveload_tools.study.wording import count

KM_PER_DEGREE = 111.195
CELLS_M = (25, 50, 100, 150, 200, 250, 300, 400, 500, 1000, 2000, 5000, 10_000, 50_000, 500_000)
CELLS_ACROSS = 60
FEWEST_PROMPTS = 5  # in a cell, for a ratio worth colouring
MOST_SEGMENTS = 1200


class Plane(NamedTuple):
    """Kilometres east and north of a point, which is true enough across a day's driving."""

    latitude: float
    longitude: float

    def of(self, places: Floats) -> Floats:
        east = ((places[:, 1] - self.longitude + 180) % 360 - 180) * np.cos(np.radians(self.latitude))
        return KM_PER_DEGREE * np.column_stack([east, places[:, 0] - self.latitude])

    def __str__(self) -> str:
        north, east = "NS"[self.latitude < 0], "EW"[self.longitude < 0]
        return f"Distances are from {abs(self.latitude):.4f}° {north}, {abs(self.longitude):.4f}° {east}."


def section(data: ReportData) -> Section:
    if data.shared:
        return Section("Maps", [absent("A report for sharing has no maps, since a route can tell who drove it.")])
    located = [drive for drive in data.drives if len(drive.fixes)]
    if not located:
        return Section("Maps", [absent("There are no GPS positions.")])
    examples = [example for example in data.examples if len(example[0].fixes)] or [(located[0], "")]
    plane = Plane(*examples[0][0].fixes[0].tolist())
    blocks: list[Block] = [_routes(examples, plane)]
    if len(data.drives) > 1:
        blocks.append(_grid(located, plane))
    return Section("Maps", blocks)


def _routes(examples: Sequence[tuple[SurveyedTrip, str]], plane: Plane) -> Picture:
    figure, panels = _map(plane.of(np.concatenate([drive.fixes for drive, _ in examples])), len(examples))
    for axes, (drive, _) in zip(panels, examples, strict=True):
        stride = -(-len(drive.seconds) // MOST_SEGMENTS)
        points, p_high = plane.of(drive.places[::stride]), drive.estimate.p_high[::stride]
        segments = np.stack([points[:-1], points[1:]], axis=1)
        whole = np.flatnonzero(~np.isnan(segments).any(axis=(1, 2)) & (np.diff(drive.seconds[::stride]) <= stride))
        order = whole[np.argsort(np.nan_to_num(p_high[whole], nan=-1))]  # so that a calm pass hides no busy one
        route = LineCollection(list(segments[order]), linewidths=4.2, capstyle="round", norm=Normalize(0, 1))
        route.set(array=p_high[order], cmap=workload_colours().with_extremes(bad=PALE))
        axes.plot(*points.T, color=GREY, linewidth=5, solid_capstyle="round", zorder=1)
        axes.add_collection(route)
        missed = plane.of(drive.places_at([prompt.t for prompt in drive.prompts if prompt.high]))
        if drive.prompts:
            axes.plot(*missed.T, "o", ms=1.9, color="black", mew=0, label="Missed prompt")
        axes.plot(*plane.of(drive.fixes[:1]).T, "^", ms=6, mfc="white", mec=INK, mew=1, label="Start")
        axes.set_title(label(drive.name))
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2, handletextpad=0.2)
    figure.colorbar(route, ax=panels, label=P_HIGH, shrink=0.8, aspect=30, pad=0.02).ax.spines[:].set_visible(False)
    trips = "; ".join(f"trip {drive.name}{why}" for drive, why in examples)
    return picture(figure, "The route, coloured by estimated workload", f"Shown: {trips}. Grey is unknown. {plane}")


def _grid(drives: Sequence[SurveyedTrip], plane: Plane) -> Block:
    asked = [[prompt for prompt in drive.prompts if prompt.high is not None] for drive in drives]
    places = [drive.places_at([prompt.t for prompt in own]) for drive, own in zip(drives, asked, strict=True)]
    points, high = plane.of(np.concatenate(places)), np.array([prompt.high for own in asked for prompt in own], bool)
    known = ~np.isnan(points).any(axis=1)
    points, high = points[known], high[known]
    if len(points) < FEWEST_PROMPTS:
        return absent("Too few prompts have a position for a pooled map.")

    finest = min(1000 * np.ptp(points, axis=0).max() / CELLS_ACROSS, CELLS_M[-1])
    for metres in (size for size in CELLS_M if size >= finest):
        cells, members, prompts = np.unique(points * 1000 // metres, axis=0, return_inverse=True, return_counts=True)
        if np.median(prompts) >= FEWEST_PROMPTS:
            break
    ratio = np.where(prompts >= FEWEST_PROMPTS, np.bincount(members.ravel(), high) / prompts, np.nan)
    squares = (cells[:, None] + [(0, 0), (1, 0), (1, 1), (0, 1)]) * metres / 1000
    figure, [axes] = _map(squares.reshape(-1, 2), 1)
    grid = PolyCollection(list(squares), edgecolors=GREY, linewidths=0.3, norm=Normalize(0, 1))
    grid.set(array=ratio, cmap=workload_colours().with_extremes(bad="white"))
    axes.add_collection(grid)
    name = "Share of prompts missed (1 \N{MINUS SIGN} LWR)"
    figure.colorbar(grid, label=name, shrink=0.8, aspect=30, pad=0.02).ax.spines[:].set_visible(False)
    caption = (
        f"{count(len(points), 'prompt')} from {count(sum(map(bool, asked)), 'trip')}, in cells of {metres:,} m. "
        f"A white cell has fewer than {FEWEST_PROMPTS} prompts. No model is involved. {plane}"
    )
    return picture(figure, "Reported high workload, pooled over drivers", caption)


def _map(points: Floats, panels: int) -> tuple[Figure, list[Axes]]:
    """Panels at one true scale, side by side or stacked as the route's shape suits."""
    middle, size = (points.min(axis=0) + points.max(axis=0)) / 2, np.maximum(np.ptp(points, axis=0), 0.05)
    size = np.maximum(size + 0.1 * size.max(), 0.35 * size.max())
    rows, columns = (panels, 1) if size[0] > 1.8 * size[1] else (1, panels)
    inches = size * min((WIDTH - 1.4) / columns / size[0], 4.6 / rows / size[1])
    figure = Figure((inches[0] * columns + 1.4, (inches[1] + 0.3) * rows + 0.5), layout="compressed")
    every = list(figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).flat)
    for axes in every:
        across, up = np.column_stack([middle - size / 2, middle + size / 2])
        axes.set(xlim=across, ylim=up, aspect="equal", xlabel="East (km)", ylabel="North (km)")
        axes.label_outer()
    return figure, every
