"""How a drive begins: all that makes its engine and heads its trip."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from driveload.bundle.loading import Bundle
from driveload.core.channels import Channels
from driveload.core.driver import Driver
from driveload.core.labels import Label
from driveload.engine.engine import Engine
from driveload.estimators.base import Options
from driveload.vehicles.model import Vehicle


@dataclass(frozen=True, slots=True)
class Start:
    bundle: Bundle
    vehicle: Vehicle | None
    channels: Channels
    filter: str
    origin: str  # as a trip's header has it
    driver: Driver = field(default_factory=Driver)
    condition: str | None = None
    phase: str = "main"
    options: Options = field(default_factory=Options)
    # Of what is replayed, for the copy that is recorded.
    drive_ids: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)
    labels: tuple[Label, ...] = ()
    later_bundles: Mapping[str, Bundle] = field(default_factory=dict)  # by checksum, for its swaps
    answered: bool = False  # its inputs include the answers to the estimators' jobs

    def new_engine(self) -> Engine:
        return Engine(self.bundle, self.vehicle, self.channels, self.driver, self.filter, self.phase, self.options)
