"""A report's material without what could tell who drove, or where: any text that a user typed, and all positions."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import count, product
from string import ascii_uppercase
from zlib import crc32

import numpy as np

from driveload.core.channels import Channels
from driveload.storage.trip import TripHeader
from driveload_tools.report.material import Material
from driveload_tools.report.moments import moments_of
from driveload_tools.report.survey import Drive
from driveload_tools.report.tags import NO_CAUSE, Tag
from driveload_tools.simulator.causes import CAUSES


def for_sharing(material: Material) -> Material:
    """Sections that read the study itself must ask the result how to show a name or an error."""
    aliases = _aliases(material.by_driver)
    numbers = {name: count(1) for name in aliases}
    drives = [
        _anonymous(drive, aliases[drive.driver], f"{aliases[drive.driver].split()[-1]}{next(numbers[drive.driver])}")
        for drive in material.drives
    ]
    causes = (material.tags.of(moment).cause for moment in material.moments)
    tags = {
        moment.key.lower(): Tag(cause if cause in ("", NO_CAUSE, *CAUSES) else "other", "")
        for moment, cause in zip(moments_of(drives), causes, strict=True)
    }
    return replace(material, name="", drives=drives, tags=material.tags._replace(by_key=tags), aliases=aliases)


def _aliases(by_driver: Mapping[str, list[Drive]]) -> dict[str, str]:
    """Dealt by the data, so that neither the order of the names nor that of the drives shows."""
    order = sorted(by_driver, key=lambda name: crc32(by_driver[name][0].estimate.p_high.tobytes()))
    letters = ("".join(each) for length in count(1) for each in product(ascii_uppercase, repeat=length))
    return {name: f"Driver {next(letters)}" for name in order}


def _anonymous(drive: Drive, driver: str, name: str) -> Drive:
    built_in = Channels()
    return replace(
        drive,
        name=name,
        driver=driver,
        header=TripHeader(origin=drive.header.origin, phase=drive.header.phase),
        places=np.full_like(drive.places, np.nan),
        markers=[],
        health=[
            event._replace(data={"source": "a source", "state": "fault"})
            for event in drive.health
            if event.data.get("state") not in ("ok", "up")
        ],
        channels={name: health for name, health in drive.channels.items() if name in built_in},
    )
