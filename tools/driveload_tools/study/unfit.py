"""The error for a study that lacks what a role learns from."""

from driveload.core.errors import UserError


class UnfitError(UserError):
    """`train` keeps what the run has of such a role, unless it was asked for by name."""
