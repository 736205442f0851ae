"""Drivers by their low-workload ratio (LWR), with k-means clusters beside the paper's profile bands."""

from collections import Counter
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.cluster import KMeans

from driveload.core.driver import Answers
from driveload.core.labels import PROFILES, profile_of
from driveload.core.records import Floats
from driveload_tools.report.blocks import (
    GREY,
    HIGH,
    LOW,
    WIDTH,
    Block,
    Picture,
    Section,
    Text,
    absent,
    label,
    listing,
    percent,
    picture,
    some,
)
from driveload_tools.report.data import FEWEST_PROMPTS, ReportData
from driveload_tools.study.wording import count

TITLE = "Drivers"
HEADINGS = ("Driver", "Prompts", "Missed", "Low-workload ratio", "Profile (AWP)", "Cluster")
MOST_NAMED = 60
CLUSTER_STYLES = ((HIGH, "s"), ("#c98a00", "D"), (LOW, "o"))


def section(data: ReportData) -> Section:
    if not data.answers:
        return Section(TITLE, [absent("There are no labelled prompts, so no driver has a low-workload ratio.")])
    drivers = {name: data.answers[name] for name in sorted(data.low_ratios, key=data.low_ratios.__getitem__)}
    ratios = np.array([data.low_ratios[name] for name in drivers])
    clusters = _clusters(ratios)
    blocks: list[Block] = [_plot(drivers, ratios, clusters)] if len(drivers) > 1 else []
    rows = [
        (name, f"{sum(answers):,}", f"{answers.high:,}", percent(ratio), profile_of(ratio), str(cluster or ""))
        for (name, answers), ratio, cluster in zip(drivers.items(), ratios, clusters, strict=True)
    ]
    if rows:
        blocks.append(listing("drivers", HEADINGS, rows, (1, 2, 3)))
    if few := [name for name in data.answers if name not in drivers]:
        who = count(len(few), "driver") if data.shared else some(few)
        blocks.append(absent(f"Left out, with fewer than {FEWEST_PROMPTS} labelled prompts: {who}."))
    if data.only_iso:
        blocks.append(Text("The prompts follow the ISO protocol. The profile bands were not set for it.", "warning"))
    elif any(prompt.protocol == "iso" for drive in data.drives for prompt in drive.prompts):
        blocks.append(absent("Prompts of the ISO protocol are left out of these ratios."))
    return Section(TITLE, blocks)


def _clusters(ratios: Floats) -> NDArray[np.intp]:
    """Numbered from 1 by rising ratio; all 0 where there are too few drivers for three clusters to mean anything."""
    if len(set(ratios)) < 2 * len(PROFILES):
        return np.zeros(len(ratios), np.intp)
    fitted = KMeans(len(PROFILES), n_init=20, random_state=0).fit(ratios[:, None])
    return np.asarray(fitted.cluster_centers_[:, 0].argsort().argsort()[fitted.labels_] + 1)


def _plot(drivers: dict[str, Answers], ratios: Floats, clusters: NDArray[np.intp]) -> Picture:
    figure = Figure((WIDTH if clusters.any() else min(WIDTH, 3.6 + 0.15 * len(drivers)), 3.2))  # the legend is wide
    axes, positions = figure.subplots(), np.arange(1, len(drivers) + 1)
    lower, upper = np.transpose(
        [binomtest(own.low, sum(own)).proportion_ci(method="wilson") for own in drivers.values()]
    )
    bottom = min(int(10 * lower.min()) * 10, 30)
    profiles = Counter(map(profile_of, ratios))
    borders = [at for at in range(100) if profile_of(at / 100) != profile_of((at + 1) / 100)]
    for start, end in pairwise([bottom, *borders, 100]):
        profile = profile_of(end / 100)
        axes.axhspan(start, end, color="#f1f1f1" if profile == "medium" else "white", linewidth=0, zorder=0)
        name = f"{profile.capitalize()} AWP\n{count(profiles[profile], 'driver')}"
        axes.text(1.01, (start + end) / 2, name, transform=axes.get_yaxis_transform(), va="center")
    axes.hlines(borders, 0, len(drivers) + 1, GREY, "dashed", linewidth=0.6)
    axes.vlines(positions, 100 * lower, 100 * upper, GREY, linewidth=0.7)
    for cluster in np.unique(clusters)[::-1]:
        own, (colour, marker) = clusters == cluster, CLUSTER_STYLES[cluster - 1]
        name = f"Cluster {cluster}: {count(own.sum(), 'driver')}, mean {100 * ratios[own].mean():.0f} %"
        axes.plot(positions[own], 100 * ratios[own], marker, color=colour, markersize=4.5, label=name, clip_on=False)
    if clusters.any():
        figure.legend(loc="outside upper center", ncols=3, handletextpad=0.1, columnspacing=0.8, reverse=True)
    if len(drivers) <= MOST_NAMED:
        axes.set_xticks(positions, [label(name, 14) for name in drivers], rotation=90, fontsize=7)
    axes.set(xlim=(0.3, len(drivers) + 0.7), ylim=(bottom, 100), xlabel="Driver", ylabel="Low-workload ratio (%)")
    caption = (
        "The share of their prompts that each driver answered (LWR), with a 95 % Wilson interval that takes prompts "
        f"as independent. The bands are the paper's average workload profiles (AWP), parted at {borders[0]} and "
        f"{borders[1]} %. "
    )
    caption += "Symbols are three clusters by k-means." if clusters.any() else "There are too few drivers to cluster."
    return picture(figure, "Drivers by low-workload ratio", caption)
