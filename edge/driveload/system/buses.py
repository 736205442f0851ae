"""Brings up a SocketCAN interface for its part in the settings. The vehicle's are listen-only, or stay down."""

from pathlib import Path

from driveload.core.errors import UserError
from driveload.core.interfaces import Interface, link_words
from driveload.service.config import load_config
from driveload.sinks.can_out import CanOutSettings
from driveload.system.service import call


def link_options(settings: Path, name: str) -> str | None:
    """For `ip link set NAME type can`. None if the settings do not use this interface."""
    config, wanted = load_config(settings), Interface("socketcan", name)
    vehicle = config.load_vehicle()
    if vehicle:
        for bus, interface in zip(vehicle.buses, config.interfaces, strict=False):
            if Interface.parse(interface) == wanted:
                return link_words(*bus.timing)
    can_out = config.outputs.get("can_out")
    if isinstance(can_out, CanOutSettings) and Interface.parse(can_out.interface) == wanted:
        return link_words(*can_out.timing(vehicle), listen_only=False)
    return None


def bring_up(name: str, options: str) -> None:
    link = ("ip", "link", "set", "dev", name)
    call(*link, "down")
    try:
        call(*link, "type", "can", *options.split())
    except UserError as error:
        raise UserError(f"{name} stays down, as its adapter refuses '{options}' ({error}); use another") from None
    # Not every adapter has these, and none needs them to listen.
    for wish in ("restart-ms", "100"), *([("one-shot", "on")] if options.endswith("off") else []):
        call(*link, "type", "can", *wish, check=False)
    call(*link, "up")
