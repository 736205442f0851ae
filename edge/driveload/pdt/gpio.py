"""The light and the button on a GPIO chip, through gpiozero's pins: its Button hides both bounces and stamps."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any

from driveload.core.errors import UserError
from driveload.core.records import SECOND
from driveload.pdt.chips import INSTALL, find_chip, guarding, load_lgpio
from driveload.pdt.rig import Clock, Contacts, monotonic_origin
from driveload.pdt.settings import PdtSettings, board_named

PWM_HZ = 1000


class GpioRig:
    """The light is on when its line is high. A closed contact pulls its line low."""

    def __init__(self, settings: PdtSettings, clock: Clock) -> None:
        board = board_named(settings.board)
        chip, lines = find_chip(board.labels)
        self._clock, self._origin = clock, monotonic_origin(clock)
        self._brightness, self._on = 1.0, False
        self._handlers: list[Callable[[float, int], None]] = []  # gpiozero holds them only weakly
        self._errors = (load_lgpio().error, _gpiozero().GPIOZeroError)
        self._inputs: dict[str, Any] = {}
        with ExitStack() as stack:
            factory = _factory(chip, lines)
            stack.callback(factory.close)

            def claim(key: str) -> Any:
                line = getattr(settings, key)
                try:
                    return factory.pin(line)
                except self._errors as error:
                    raise UserError(
                        f"[pdt] '{key}': line {line} of gpiochip{chip} cannot be used ({error}); "
                        "choose another, or stop what holds it (gpioinfo shows that)"
                    ) from None

            self._light = claim("light_pin")
            self._light.output_with_state(False)
            for contact, key in ("pressed", "button_pin"), ("rest", "changeover_pin"):
                if getattr(settings, key) is not None:
                    pin = self._inputs[contact] = claim(key)
                    pin.input_with_pull("up" if board.pulls_up else "floating")
                    stack.callback(setattr, pin, "when_changed", None)
            assert settings.light_pin is not None
            stack.enter_context(guarding(chip, settings.light_pin))
            self._stack = stack.pop_all()

    def watch(self, contacts: Contacts) -> None:
        # With no `bounce` set, lgpio passes on every edge, with the kernel's stamp on CLOCK_MONOTONIC.
        def changed(contact: str, seconds: float, level: int) -> None:
            contacts.edge(round(seconds * SECOND) - self._origin, contact, not level)

        for contact, pin in self._inputs.items():
            self._handlers.append(partial(changed, contact))
            try:
                pin.when_changed = self._handlers[-1]
            except self._errors as error:
                raise UserError(f"[pdt]: {pin} cannot report its edges ({error}); choose another line") from None
        contacts.found(self._clock.now(), {contact: not pin.state for contact, pin in self._inputs.items()})

    def dim(self, brightness: float) -> None:
        """PWM runs while the light is dark too: lgpio takes up to 20 ms to start it, but one cycle to change it."""
        self._brightness = brightness
        with self._as_os_error():
            if (brightness < 1) != bool(self._light.frequency):
                self._light.frequency = PWM_HZ if brightness < 1 else None
        self.light(self._on)

    def light(self, on: bool) -> int:
        self._on = on
        with self._as_os_error():
            # gpiozero cuts it down to a whole percent, and 0.29 * 100 is less than 29.
            self._light.state = self._brightness + 0.005 if on else 0
        return self._clock.now()

    def close(self) -> None:
        with self._stack, suppress(OSError):
            self._on = False
            self.dim(1.0)

    @contextmanager
    def _as_os_error(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            raise OSError(str(error)) from None


def _gpiozero() -> Any:
    try:
        import_module("gpiozero.pins.lgpio")
    except ImportError as error:
        raise UserError(f"the detection task needs gpiozero ({error}); run: {INSTALL}") from None
    return import_module("gpiozero")


def _factory(chip: int, lines: int) -> Any:
    """Always lgpio, whatever gpiozero would fall back on, and with the chip's lines in place of a Pi's revision."""
    pins = _gpiozero().pins
    table = {
        line: pins.PinInfo(line, f"GPIO{line}", frozenset({line}), "", line + 1, 1, frozenset({"gpio"}))
        for line in range(lines)
    }
    headers = {"chip": pins.HeaderInfo("chip", lines, 1, table)}
    info = pins.BoardInfo(**dict.fromkeys(pins.BoardInfo._fields, "") | {"headers": headers})
    factory = pins.lgpio.LGPIOFactory(chip)
    factory._get_board_info = lambda: info
    return factory
