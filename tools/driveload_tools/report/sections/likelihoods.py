"""How each signal is distributed in low and in high workload."""

from math import ceil

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

from driveload_tools.families.tables import TAILS
from driveload_tools.report.blocks import Section, absent
from driveload_tools.report.drawing import HIGH, LOW, WIDTH, picture
from driveload_tools.report.material import ReportData
from driveload_tools.report.survey import SIGNALS
from driveload_tools.roles.workload.evidence import FEWEST_SECONDS
from driveload_tools.study.wording import spoken

TITLE = "Likelihoods"
BINS = 240
COLUMNS = 4
DECADES = 3.5
_UNITS = {"m/s^2": "m/s²", "uS": "µS", "deg": "°", "deg/s": "°/s"}
_NAMES = {"eda": "Skin conductance", "lateral_accel": "Lateral acceleration"}


def section(material: ReportData) -> Section:
    samples = [drive.sample for drive in material.drives]
    values, high = np.concatenate([s.values for s in samples]), np.concatenate([s.high for s in samples])
    weights = np.concatenate([np.full(len(s.high), s.seconds_each) for s in samples])
    usable = {
        name: (column[there], high[there], weights[there])
        for name, column, there in zip(SIGNALS, values.T, ~np.isnan(values.T), strict=True)
        if min(weights[there & high].sum(), weights[there & ~high].sum()) >= FEWEST_SECONDS
        and np.ptp(np.quantile(column[there], TAILS))
    }
    if not usable:
        return Section(TITLE, [absent(f"No signal varies over {FEWEST_SECONDS} s labelled low and as many high.")])

    rows = ceil((len(usable) + 1) / COLUMNS)
    figure = Figure((WIDTH, 1.55 * rows))
    grid = figure.add_gridspec(rows, COLUMNS)
    for position, (name, columns) in enumerate(usable.items()):
        axes = figure.add_subplot(grid[position])
        _densities(axes, *columns)
        unit = SIGNALS[name].unit
        in_unit = f" ({_UNITS.get(unit, unit)})" if unit else ""
        axes.set_xlabel(_NAMES.get(name, spoken(name).capitalize()) + in_unit)
        axes.set_ylabel("" if position % COLUMNS else "Density")
    key = figure.add_subplot(grid[len(usable)])
    key.axis("off")
    key.legend(*figure.axes[0].get_legend_handles_labels(), loc="center")
    caption = (
        f"Kernel density estimates from {weights[~high].sum():,.0f} s labelled low and {weights[high].sum():,.0f} s "
        "labelled high. The scale is logarithmic, so the gap between the curves is the log likelihood ratio."
    )
    return Section(TITLE, [picture(figure, "Likelihood of each signal in low and high workload", caption)])


def _densities(axes: Axes, values: NDArray[np.float32], high: NDArray[np.bool_], weights: NDArray[np.float64]) -> None:
    first, last = np.quantile(values, TAILS).tolist()
    edges = np.linspace(first, last, BINS + 1)
    step, middles = edges[1] - edges[0], (edges[1:] + edges[:-1]) / 2
    # Silverman's rule, but no finer than the tails can bear.
    bandwidth = max(0.9 * values.std() * len(values) ** -0.2 / step, BINS / 50)
    top, bottom = 0.0, np.inf
    for chosen, colour, dashes, name in (~high, LOW, "-", "Low workload"), (high, HIGH, (0, (3, 1)), "High workload"):
        counts = np.histogram(values[chosen], edges, weights=weights[chosen])[0] / weights[chosen].sum() / step
        density = gaussian_filter1d(counts, bandwidth, mode="reflect")
        axes.plot(middles, density.clip(min=1e-12), color=colour, linestyle=dashes, label=name)
        top, bottom = max(top, density.max()), min(bottom, density.min())
    bottom = np.clip(bottom / 1.5, top / 10**DECADES, top / 60)
    axes.set(yscale="log", ylim=(bottom, top * 1.5), xlim=(edges[0], edges[-1]))
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(lambda y, _: np.format_float_positional(y, 9, trim="-"))
