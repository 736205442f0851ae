"""Driver workload from a CAN bus: everything that runs in the car. docs/python.md describes the names below."""

TYPE_CHECKING = False  # importing `typing` for this would slow every start

if TYPE_CHECKING:
    from driveload.api import Client
    from driveload.bundle.loading import DEMO_TRIP, Bundle, load_bundle
    from driveload.core.errors import UserError
    from driveload.core.state import State
    from driveload.library.estimating import compare_gates, estimate
    from driveload.library.estimator import Estimator, QueuedMessage
    from driveload.library.trip import Trip
else:
    # Each is imported at its first use, so that a client needs only the standard library.
    _MODULES = {
        "Bundle": "bundle.loading",
        "Client": "api",
        "DEMO_TRIP": "bundle.loading",
        "Estimator": "library.estimator",
        "QueuedMessage": "library.estimator",
        "State": "core.state",
        "Trip": "library.trip",
        "UserError": "core.errors",
        "compare_gates": "library.estimating",
        "estimate": "library.estimating",
        "load_bundle": "bundle.loading",
    }

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name not in _MODULES:
            raise AttributeError(f"module 'driveload' has no attribute '{name}'")
        globals()[name] = value = getattr(import_module(f"driveload.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*__all__, *(name for name in globals() if name.startswith("__"))})


__all__ = [
    "DEMO_TRIP",
    "Bundle",
    "Client",
    "Estimator",
    "QueuedMessage",
    "State",
    "Trip",
    "UserError",
    "compare_gates",
    "estimate",
    "load_bundle",
]
