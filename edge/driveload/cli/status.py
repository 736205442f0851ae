"""Shows how the runtime is: its gate, driver, model, task, buses, sensors, outputs, disk, supply and channels."""

import json
import logging
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from driveload.api import Client
from driveload.api.protocol import Json
from driveload.cli.engine_options import add_config_option, config_of
from driveload.cli.status_text import summary
from driveload.core.errors import UserError

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print the API's reply, with the latest state")
    add_runtime_options(parser)


def run(args: Namespace) -> None:
    with client_of(args) as car:
        status = status_of(car)
    print(json.dumps(status) if args.json else "\n".join(summary(status)))


def add_runtime_options(parser: ArgumentParser) -> None:
    add_config_option(parser)
    place = parser.add_mutually_exclusive_group()
    place.add_argument("--socket", type=Path, metavar="PATH", help="the runtime's socket (default: that of `run`)")
    place.add_argument("--url", metavar="URL", help="another machine's page, such as http://192.168.4.1:8765")
    parser.add_argument("--token", metavar="T", help="for --url (default: $DRIVELOAD_TOKEN)")


def client_of(args: Namespace) -> Client:
    if args.url:
        url = args.url if "://" in args.url else f"http://{args.url}"
        return Client(url, args.token or os.environ.get("DRIVELOAD_TOKEN"))
    if args.token:
        raise UserError("--token is for another machine; add its --url")
    return Client(args.socket or configured_socket(args))


def configured_socket(args: Namespace) -> Path | None:
    """A file that is broken, or private because it has the token, must not hide a runtime that is running."""
    try:
        return config_of(args).socket
    except (UserError, OSError) as error:
        log.warning("%s; trying the default socket", error)
        return None


def status_of(car: Client) -> Json:
    return car.status() | {"state": car.ask()["state"]}
