"""The runtime for a simulator lab: takes a simulator's values over UDP, serves the page, and records a study."""

import fcntl
import logging
import os
import platform
import shutil
import socket
import struct
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from shlex import quote

from driveload.api.protocol import Page
from driveload.cli.engine_options import add_engine_options, overridden
from driveload.cli.options import add_mapping_options, mapping_from
from driveload.core.errors import UserError, how_to_install
from driveload.core.plan import load_plan
from driveload.core.settings import Section
from driveload.estimators.pdt.protocols import PHASES
from driveload.service.config import NO_BUS, Config, load_config
from driveload.service.live import run_in_car
from driveload.sources.sensors.device import DeviceError
from driveload.sources.sensors.table import read_sensors
from driveload.sources.sensors.udp.device import listening_at
from driveload.sources.sensors.udp.settings import LOOPBACK, Address, UdpSettings
from driveload.storage.folder import DataFolder
from driveload.storage.forgotten import begin_list

log = logging.getLogger(__name__)

STUDY, TRIAL_STUDY = Path("study"), Path("trial-study")
LONG_STOP_S = 3600.0  # a break between conditions must not make the runtime forget who is driving
_WSL = "wsl"
_INTERFACE_ADDRESS = 0x8915  # Linux's SIOCGIFADDR


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("plan", type=Path, nargs="?", metavar="PLAN.toml", help="a study's plan, which the page then steps through")
    add("--udp", metavar="ADDRESS", help=f"where to listen: PORT, HOST:PORT, or {_WSL} (default: {Address()})")
    add("--simulate", action="store_true", help="let a simulated drive stand in for your simulator")
    add("--http", metavar="PORT", help="the page's port (default: 8765)")
    add("--config", type=Path, metavar="FILE", help="more settings, such as an eye tracker (default: none)")
    add("--condition", metavar="TEXT", help="the study's condition, which the trip keeps")
    add("--phase", type=str.lower, choices=PHASES, help="practice gives no labels (default: main)")
    add_engine_options(parser)
    add_mapping_options(parser)
    parser.epilog = f"Trips go into the folder that --data names: by default {STUDY}, or {TRIAL_STUDY} with --simulate."


def run(args: Namespace) -> None:
    in_file = load_config(args.config) if args.config else Config()
    config, link = lab_config(in_file, args)
    with DataFolder(config.data or STUDY) as study, suppress(OSError):  # the recorder tells of a failing disk
        begin_list(study.path)
    with stand_in(link.address) if args.simulate else nullcontext():
        for line in _directions(link.address, args.simulate):
            log.info("%s", line)
        log.info("trips go into %s; stop with Ctrl-C", config.data)
        run_in_car(config, config.load_vehicle(), in_file.assignment)
    log.info("for the study's table, run: driveload measures %s --out measures.csv", quote(str(config.data)))


def lab_config(in_file: Config, args: Namespace) -> tuple[Config, UdpSettings]:
    """The options, over any file, over what suits a lab."""
    config = replace(overridden(in_file, args), plan=args.plan or in_file.plan)
    if config.plan:
        load_plan(config.plan)  # so that a mistake in it is all that is said
        if args.driver or args.condition or args.phase:
            raise UserError("a plan sets the driver, the condition and the phase from the page; drop those options")
    sensors = config.sensors or read_sensors(Section({}, "the options"))
    first, *others = sensors.tables["udp"] or [UdpSettings(Address(), {})]
    link = _link(first, args)
    config = replace(
        config,
        vehicle=config.vehicle or NO_BUS,
        sensors=replace(sensors, tables={**sensors.tables, "udp": (link, *others)}),
        data=config.data or (TRIAL_STUDY if args.simulate else STUDY),
        page=config.page if config.page and not args.http else Page.checked(args.http or "", None),
        print_states=bool(args.rate),
        long_stop_s=LONG_STOP_S if config.long_stop_s == Config().long_stop_s else config.long_stop_s,
    )
    return replace(config, interface=config.interfaces), link


def _link(in_file: UdpSettings, args: Namespace) -> UdpSettings:
    if args.simulate and (mapping_from(args) or args.udp):
        raise UserError("the simulated drive needs no address or mapping; drop those options, or --simulate")
    if args.simulate:  # on a port of its own, which no real simulator sends to
        return UdpSettings(_free(Address(port=0)), {})
    address = _free(_address(args.udp) if args.udp else in_file.address)
    laid_over_file = Namespace(**{**vars(args), "mapping_file": args.mapping_file or in_file.mapping})
    return UdpSettings.checked(address, mapping_from(laid_over_file))


def _address(text: str) -> Address:
    host, _, port = text.strip().lower().partition(":")
    if host != _WSL:
        return Address.parse(text)
    return Address.parse(f"{_wsl_address() if _is_behind_wsl_router() else LOOPBACK}:{port}")


def _free(address: Address) -> Address:
    """Tried now, so that an address in use leaves no empty trip. Port 0 becomes a free one."""
    try:
        with listening_at(address) as listener:
            return address._replace(port=listener.getsockname()[1])
    except DeviceError as error:
        raise UserError(f"{error}, with --udp") from None


def _directions(address: Address, simulated: bool) -> Iterator[str]:
    host = ip_address(address.host)
    if simulated:
        yield f"a simulated drive stands in for your simulator, and sends to UDP {address}"
        return
    place = f"port {address.port} of this machine" if host.is_unspecified else address
    yield f"have your simulator send JSON or name=value pairs to UDP {place}"
    if not _is_behind_wsl_router():
        if not host.is_loopback:
            yield "anyone who can reach that port can send values too, so keep to a network that you trust"
    elif host.is_loopback:
        yield f"a simulator on Windows cannot reach that address inside WSL; for one, start again with --udp {_WSL}"
    else:
        yield f"from Windows, this machine is {_wsl_address()} until WSL restarts"


def _is_behind_wsl_router() -> bool:
    """By default WSL 2 has a network of its own, and passes on TCP from Windows' localhost, but not UDP."""
    if "microsoft-standard" not in platform.release():
        return False
    if not shutil.which("wslinfo"):  # a release from before there were other modes
        return True
    return subprocess.run(["wslinfo", "--networking-mode"], capture_output=True, text=True).stdout.strip() == "nat"


def _wsl_address() -> str:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as any_socket:
        try:
            return socket.inet_ntoa(fcntl.ioctl(any_socket, _INTERFACE_ADDRESS, struct.pack("40s", b"eth0"))[20:24])
        except OSError:
            raise UserError("WSL has no address on eth0; give --udp the one that `hostname -I` prints") from None


@contextmanager
def stand_in(address: Address) -> Iterator[None]:
    """A process of its own, as a simulator is."""
    if not find_spec("scipy"):
        raise UserError(f"--simulate needs the desktop tools; {how_to_install('tools')}")
    words = ["simulate", "live", "--to", str(address), "--parent", str(os.getpid())]
    with subprocess.Popen([sys.executable, "-m", "driveload", *words], start_new_session=True) as sender:
        try:
            yield
        finally:
            sender.kill()
