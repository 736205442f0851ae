"""What differs between two bundles, role by role."""

from collections.abc import Sequence

from driveload.bundle import container
from driveload.bundle.model import Model, flatten

CHANGES = "changes: "  # `push` looks for this in what a board prints


def changes(old: Sequence[Model], new: Sequence[Model]) -> str:
    """Such as "changes: TURNS OFF distraction, replaces workload, adds trust, keeps profile"."""
    before, after = ({model.role for model in models} for models in (old, new))
    same = {role for role in before & after if is_same(role, old, new)}
    roles = {"TURNS OFF": before - after, "replaces": before & after - same, "adds": after - before, "keeps": same}
    names = {(model.role, model.name) for model in new}
    gone = [f"{each.role} '{each.name}'" for each in old if each.role in after and (each.role, each.name) not in names]
    said = [f"{verb} {' and '.join(sorted(own))}" for verb, own in roles.items() if own]
    return CHANGES + ", ".join([*said, f"removes {' and '.join(gone)}"] if gone else said)


def is_same(role: str, old: Sequence[Model], new: Sequence[Model]) -> bool:
    first, second = (container.pack(*flatten(each for each in models if each.role == role)) for models in (old, new))
    return first == second
