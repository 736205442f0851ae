"""Sending a bundle to a board, whose own `install` checks it and switches to it."""

from driveload.bundle.changes import CHANGES
from driveload.bundle.loading import Bundle
from driveload.core.errors import UserError
from driveload_tools.export.fleet.ssh import Ssh


def push(bundle: Bundle, ssh: Ssh, host: str) -> str:
    """What the board says of it."""
    with ssh.run(host, "install", "-") as link:
        link.send(bundle.content)
        said = [line for line in link.finish().splitlines() if bundle.checksum in line]
    if not said:
        raise UserError("it did not confirm the bundle, so what ran there was not driveload; check --remote")
    if CHANGES in said[-1]:
        return said[-1]
    roles = ", ".join(dict.fromkeys(model.role for model in bundle.models))
    return f"{said[-1]}; its driveload is too old to say what it had before, and it now has only: {roles}"
