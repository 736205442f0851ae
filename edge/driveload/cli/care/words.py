"""Parts of `status` as a person would say them."""

from collections.abc import Mapping

from driveload.api.protocol import Json


def joined(*parts: object) -> str:
    return ", ".join(str(part) for part in parts if part)


def size(mb: float) -> str:
    return f"{mb / 1000:,.1f} GB" if mb >= 1000 else f"{mb:.0f} MB"


def counted(counts: Mapping[str, int]) -> str:
    return joined(*(f"{name.replace('_', ' ')} {count:,}" for name, count in counts.items() if count))


def space(storage: Json) -> str:
    if storage["free_mb"] is None:
        return f"{storage['folder']}: not measured"
    used = size(storage["used_mb"]) + (f" of a quota of {size(storage['quota_mb'])}" if storage["quota_mb"] else "")
    return f"{size(storage['free_mb'])} free in {storage['folder']}; trips take {used}"


def deletions(storage: Json) -> str | None:
    deleted = storage.get("deleted")  # a board may run an earlier release
    if not (deleted and deleted["latest"]):
        return None
    kinds = {"that had been pulled": deleted["pulled"], "without a driver and NEVER PULLED": deleted["unpulled"]}
    counts = joined(*(f"{count:,} {kind}" for kind, count in kinds.items() if count))
    return f"trips deleted to make room: {counts}; the latest was {deleted['latest']}"


def restorations(recording: Json) -> str | None:
    return "an open trip was moved or deleted, and has been put back whole" if recording.get("restored") else None


def is_simulated(model: Json) -> bool:
    return bool(model["trained_on"].get("origins") == ["simulated"])


def training(model: Json) -> str:
    on = model["trained_on"]
    origins = "simulated drivers only" if is_simulated(model) else joined(*on.get("origins", ())) or "unstated data"
    amount = joined(*(f"{on[name]:,g} {name}" for name in ("drivers", "hours", "labels") if name in on))
    return f"{model['checksum']}, trained on {origins}" + (f" ({amount})" if amount else "")


def study_in_words(study: Json) -> str:
    return f"driver: {study['driver'] or 'nobody'}; condition: {study['condition'] or 'none'}; phase: {study['phase']}"
