"""Counts a table's readings, since many impossible ones mean a wrong unit."""

import logging
from collections import Counter

import numpy as np

from driveload.core.channels import OCCASIONAL, TOLERATED, Channel
from driveload.core.records import MISSING, Floats

log = logging.getLogger(__name__)


class Readings:
    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._impossible: Counter[str] = Counter()

    def add(self, channel: Channel, steps: Floats) -> None:
        values = steps[steps > MISSING] * channel.step
        lowest, highest = channel.limits or (-np.inf, np.inf)
        self.counts[channel.name] += len(values)
        if channel.name in OCCASIONAL:
            values = values[values != 0]  # a usual way to say that there is none
        self._impossible[channel.name] += int(np.count_nonzero((values < lowest) | (values > highest)))

    def report(self) -> None:
        for name, count in self.counts.items():
            if (impossible := self._impossible[name]) > TOLERATED * count:
                share = 100 * impossible / count
                log.warning("%.0f %% of '%s' is impossible, and counts as missing; check its unit", share, name)
