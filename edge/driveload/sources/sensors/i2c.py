"""Opens an I2C bus, and says how to mend what goes wrong on it."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

from driveload.core.settings import rule
from driveload.sources.sensors.device import DeviceError

if TYPE_CHECKING:
    from smbus2 import SMBus

BusNumber = Annotated[int, rule(lambda number: 0 <= number <= 255, "must be the N of /dev/i2c-N")]
WIRING = "check its power, SDA, SCL and 'address' with i2cdetect"
BROWNED_OUT = "the chip lost its settings, as in a dip in its supply; check its power and ground"
_MENDS = {
    errno.ENOENT: "no such bus; turn I2C on (dtparam=i2c_arm=on on a Pi), or set 'bus'",
    errno.EACCES: "not allowed to open the bus; add this user to the group 'i2c'",
    errno.EBUSY: "a kernel driver has this address; remove its overlay",
}


def connection_at(bus: int, address: int) -> str:
    return f"address {address:#x} of I2C bus {bus}"


@contextmanager
def open_bus(number: int) -> Iterator["SMBus"]:
    from smbus2 import SMBus  # Windows cannot import it, but may read a board's settings

    try:
        with SMBus(number) as bus:
            yield bus
    except OSError as error:
        raise DeviceError(_MENDS.get(error.errno or 0, f"the chip does not answer; {WIRING}")) from None
