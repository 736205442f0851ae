"""The roles, in the order in which they are trained, and what each one's module gives."""

from argparse import Namespace, _ArgumentGroup
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

from driveload.bundle.model import Model
from driveload_tools.roles.advice import role as advice
from driveload_tools.roles.distraction import role as distraction
from driveload_tools.roles.forecast import role as forecast
from driveload_tools.roles.profile import role as profile
from driveload_tools.roles.style import role as style
from driveload_tools.roles.trust import role as trust
from driveload_tools.roles.workload import role as workload
from driveload_tools.study.study import Study


class Role(Protocol):
    @property
    def ALSO_READS(self) -> Collection[str]:  # noqa: N802
        """Options of `evaluate` that are declared elsewhere."""

    @property
    def FOR_TRAINING(self) -> Collection[str]:  # noqa: N802
        """Options of `evaluate` that mean nothing beside `--model`."""

    def add_train_arguments(self, group: _ArgumentGroup) -> None: ...

    def train(self, study: Study, args: Namespace, earlier: Sequence[Model]) -> list[Model]:
        """`earlier` are the run's other models. Raises UnfitError, before any long work, where data is lacking."""

    def account(self, models: Sequence[Model]) -> str:
        """What was chosen, and why."""

    def add_evaluate_arguments(self, group: _ArgumentGroup) -> None: ...

    def evaluate(self, opened: Callable[[], Study], args: Namespace) -> tuple[dict[str, Any], str]:
        """The results as plain JSON, and as text. `opened` gives the study, to a role that needs one."""


ROLES: dict[str, Role] = {
    "workload": workload,
    "profile": profile,
    "distraction": distraction,
    "forecast": forecast,
    "trust": trust,
    "style": style,
    "advice": advice,
}
