"""An IMU on I2C, as a source of yaw rate and acceleration."""

import errno
import time
from collections.abc import Generator, Iterator

import numpy as np
from smbus2 import SMBus

from driveload.sources.sensors.calibration import Calibration
from driveload.sources.sensors.device import Device, DeviceError, Readings, Surroundings
from driveload.sources.sensors.i2c import BROWNED_OUT, WIRING, open_bus
from driveload.sources.sensors.imu_chips import CHIPS, Chip
from driveload.sources.sensors.settings import ImuSettings

RESET_S = 0.1
SETTLE_S = 0.4  # for the gyro to start and the filters to fill
_CLIPPED = 32_700
_MOST_REPEATS = 25  # a working chip's noise never leaves all six outputs still


class Imu(Device):
    channels: tuple[str, ...] = ("yaw_rate", "lateral_accel", "longitudinal_accel")
    gives_way = True
    period_s = 1 / 25

    def __init__(self, settings: ImuSettings, around: Surroundings) -> None:
        self._settings, self._around = settings, around
        self.place = f"i2c-{settings.bus}" + (f" {settings.address:#x}" if settings.address else "")
        self._calibration = Calibration(settings.forward)  # outlasts a reconnection

    def read(self) -> Generator[Readings, None, None]:
        calibration, travel = self._calibration, self._around.travel
        with open_bus(self._settings.bus) as bus:
            chip, address = self._find(bus)
            for outputs in _outputs(bus, chip, address):
                yaw_rate = lateral = longitudinal = None
                if max(map(abs, outputs)) < _CLIPPED:
                    force = np.multiply(outputs[chip.force], chip.force_step)
                    rate = np.multiply(outputs[chip.rate], chip.rate_step)
                    calibration.learn(self._around.clock.now(), force, rate, travel["speed"], travel["heading"])
                    yaw_rate, lateral = calibration.yaw_rate(rate), calibration.lateral_accel(force)
                    longitudinal = calibration.longitudinal_accel(force)
                self.condition = calibration.condition(self.channels != ("yaw_rate",))
                yield [("yaw_rate", yaw_rate), ("lateral_accel", lateral), ("longitudinal_accel", longitudinal)]

    def _find(self, bus: SMBus) -> tuple[Chip, int]:
        """Writes no setting to a chip that has not named itself: a real-time clock may be at 0x68 too."""
        strangers = ""
        for chip in CHIPS:
            register, expected = chip.identity
            for address in [self._settings.address] if self._settings.address else chip.addresses:
                try:
                    identity = bus.read_byte_data(address, register)
                except OSError as error:
                    if error.errno == errno.EBUSY and self._settings.address:
                        raise
                    continue
                if identity == expected:
                    return chip, address
                strangers += f" (the chip at {address:#x} says {identity:#x}, not the {chip.name}'s {expected:#x})"
        raise DeviceError(f"no {' or '.join(chip.name for chip in CHIPS)} answers{strangers}; {WIRING}")


def _outputs(bus: SMBus, chip: Chip, address: int) -> Iterator[tuple[int, ...]]:
    bus.write_byte_data(address, *chip.reset)
    time.sleep(RESET_S)
    for register, value in chip.setup:
        bus.write_byte_data(address, register, value)
    time.sleep(SETTLE_S)
    witness, awake = chip.setup[0]
    last, repeats = None, 0
    while True:
        block = bus.read_i2c_block_data(address, chip.first_output, chip.outputs.size)
        # Checked afterwards, so that the zeros of a chip that has just reset are never taken.
        if bus.read_byte_data(address, witness) != awake:
            raise DeviceError(BROWNED_OUT)
        outputs = chip.outputs.unpack(bytes(block))
        last, repeats = outputs, repeats + 1 if outputs == last else 0
        if repeats > _MOST_REPEATS:
            raise DeviceError(f"the {chip.name}'s readings do not change; check its power, or replace it")
        yield outputs
