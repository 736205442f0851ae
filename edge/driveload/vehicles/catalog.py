"""Finds a profile by the name of a built-in vehicle, or by its file."""

from importlib import import_module
from pathlib import Path

from driveload.core.channels import notice_renamed
from driveload.core.errors import UserError, suggest
from driveload.core.settings import read_text
from driveload.vehicles.model import Vehicle
from driveload.vehicles.profile import parse_vehicle


def built_in_names() -> list[str]:
    return sorted(path.stem for path in _folder().glob("*.toml"))


def load_vehicle(name_or_path: str) -> Vehicle:
    """A built-in name wins over a file of the same name, which ./NAME reaches."""
    names = built_in_names()
    name = name_or_path.lower().replace("_", "-")
    path = _folder() / f"{name}.toml" if name in names else Path(name_or_path).expanduser()
    if path.suffix.lower() == ".dbc":
        raise UserError(f"{path}: a DBC is not a profile; make one with: driveload vehicle import {path} --out FILE")
    if not path.exists():
        meant = f"{path}.toml"
        mend = f"did you mean '{meant}'?" if Path(meant).exists() else suggest(name_or_path, names)
        raise UserError(f"vehicle '{name_or_path}' is neither a file nor built in; {mend}")
    vehicle = parse_vehicle(read_text(path), str(path))
    notice_renamed(vehicle.channels, str(path))
    return vehicle


def _folder() -> Path:
    # importlib.resources would take longer to import than the profile takes to read.
    return Path(import_module("driveload.board.vehicles").__path__[0])
