"""What the estimators that run on timers have in common, and what they are shown."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from driveload.bundle.loading import Bundle
from driveload.bundle.model import Model
from driveload.core.advice import RoadCondition
from driveload.core.channels import Channel, Channels
from driveload.core.driver import Answers
from driveload.core.errors import UserError
from driveload.core.features import Feature
from driveload.core.gate import GateSettings
from driveload.core.labels import Profile
from driveload.core.records import SECOND, Event
from driveload.core.route import Route
from driveload.core.state import Component, Motion, Workload

if TYPE_CHECKING:
    from driveload.estimators.components.model import Head

OFF = "off"
# Work too slow for a tick. What it returns, unless None, comes back as the data of an event of the kind JOB_ANSWER.
Job = Callable[[], Mapping[str, Any] | None]
JOB_ANSWER = "aside"  # as trips store it

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Options:
    use: Mapping[str, str] = field(default_factory=dict)  # by role: a model's name, or OFF
    # Whether a model that has seen only simulated people may move the filter, the gate or the voice.
    trust_simulated: bool = False
    # Whether the user chose the workload model, by its file or its name. If so it holds the gate, whomever it has seen.
    workload_chosen: bool = True
    gate: GateSettings = field(default_factory=GateSettings)


class KernelView(Protocol):
    """The kernel as of the latest tick."""

    vehicle_name: str  # empty for a table
    channels: Channels

    def reading(self, name: str) -> float | None: ...
    def values(self, positions: NDArray[np.intp]) -> NDArray[np.int32]: ...
    def points(self, position: int) -> NDArray[np.int32]: ...
    def norm_maturity(self) -> float: ...


@dataclass(slots=True)
class Snapshot:
    t: int
    kernel: KernelView
    motion: Motion | None
    workload: Workload
    route: Route
    supplied_profile: Profile | None
    answers: Answers
    published: dict[str, Any]  # by role. Those earlier in the table have already seen this tick
    jobs: list[Job]  # to add to
    road_condition: RoadCondition | None = None  # as supplied
    # From the distraction model, for the components: those that it has, and the log2 odds of each that it can tell.
    modelled_components: Sequence[Component] = ()
    component_odds: "Sequence[tuple[Head, float]]" = ()


class Estimator:
    """One role. It lives as long as the drive, through changes of bundle and of driver."""

    role: ClassVar[str]  # of its models, and its field in the state
    every: ClassVar[int] = SECOND  # a whole number of seconds
    event_kinds: ClassVar[tuple[str, ...]] = ()
    # Not built in, and read by its models however they are declared. A table declares nothing, and so gets these.
    usual_channels: ClassVar[tuple[Channel, ...]] = ()

    def __init__(self, options: Options) -> None:
        self.options = options
        self.features: Sequence[Feature] = ()  # that the kernel is to compute for it
        self.positions = np.zeros(0, np.intp)  # of those, in the kernel
        self.objection: str | None = None  # its reason for the gate to hold
        self.eyes_in_demand = False  # whether it holds that a task has the driver's eyes
        self.saved: Any = None  # plain JSON, saved with the driver. It is replaced, never changed in place

    def load(self, bundle: Bundle) -> None:
        """At the start and at each swap. Sets `features`; raises ValueError where its model is unsound."""

    def features_in(self, channels: Channels) -> Sequence[Feature]:
        """Does without those of channels that nothing declares, for which the kernel may have no room."""
        self.features = [feature for feature in self.features if feature.channel in channels]
        return self.features

    def begin_driver(self, saved: Any) -> None:
        """A driver takes over. What was saved of them is None, or may come from another release, or be damaged."""
        self.saved = saved

    def take(self, event: Event) -> None:
        """One of its `event_kinds`, before the tick."""

    def update(self, snapshot: Snapshot) -> Any:
        """What the state says of this role until the next update."""
        raise NotImplementedError

    def chosen(self, bundle: Bundle) -> Model | None:
        """The model that the user named, or else the role's default, if the bundle has one."""
        if self.role in self.options.use:
            return bundle.model(self.role, self.options.use[self.role])
        return next((model for model in bundle.models if (model.role, model.name) == (self.role, "default")), None)

    def trusts(self, model: Model) -> bool:
        return self.options.trust_simulated or not model.only_simulated


def are_numbers(value: Any, count: int, largest: float, whole: bool = False) -> bool:
    """Whether it is a list of so many, none of which is NaN, a boolean, or larger than this in size."""
    kinds = (int,) if whole else (int, float)
    counted = isinstance(value, list) and len(value) == count
    return counted and all(type(number) in kinds and abs(number) <= largest for number in value)


@cache
def notice_once(text: str) -> None:
    """However many drives there are, each of which has estimators of its own."""
    log.warning("%s", text)


class AwaitedNet:
    """A network that is loaded by a job, so that no tick waits for it."""

    def __init__(self, role: str, bundle: Bundle, make: Callable[[], object], otherwise: str) -> None:
        """`make` is slow only the first time. Where it raises UserError, the notice begins with `otherwise`."""
        self._ready = {"role": role, "ready": bundle.checksum}
        self._make, self._otherwise = make, otherwise
        self._asked = False

    def ask(self, snapshot: Snapshot) -> None:
        if not self._asked:
            self._asked = True
            snapshot.jobs.append(self._job)

    def arrives(self, event: Event) -> bool:
        """Whether this says that it runs. It is made already, unless this is a replay, which runs no jobs."""
        return event.data == self._ready and self._job() is not None

    def _job(self) -> dict[str, Any] | None:
        try:
            self._make()
        except UserError as error:
            notice_once(f"{self._otherwise}: {error}")
            return None
        return self._ready
