"""`push`, `pull` and `update`, which reach boards over ssh and give a line of result for each."""

import os
import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from tqdm import tqdm

from driveload.bundle.loading import load_bundle
from driveload.bundle.networks import run_self_tests
from driveload.core.errors import UserError
from driveload.core.paths import user_path
from driveload.core.text import for_terminal
from driveload.storage.folder import lock_folder
from driveload_tools.cli.options import argument_type
from driveload_tools.fleet.pull import Puller
from driveload_tools.fleet.ssh import Ssh, destination, push
from driveload_tools.fleet.update import Updater, system_in
from driveload_tools.roles.options import whole

_count = argument_type(whole(1, 100_000))
_WAKE_S = 0.2  # any thread may get a signal, and Python acts on it only when the main one wakes


def add_fleet_options(parser: ArgumentParser, paths: bool = True) -> None:
    add = parser.add_argument
    add("hosts", nargs="+", metavar="HOST", help="a board, as ssh knows it: car1, pi@192.168.4.1, ssh://car1:2222")
    add("--ssh", type=_words, default="ssh", metavar="COMMAND", help="with any options, as 'ssh -i key -p 2222'")
    add("--remote", type=_words, default="driveload", metavar="COMMAND", help="what runs driveload on a board")
    if paths:
        add("--config", metavar="FILE", help="the settings on a board (default: those of `run` there)")
        add("--data", metavar="DIR", help="the data folder on a board (default: that of `run` there)")
    add("--jobs", type=_count, default=8, metavar="N", help="boards at a time (default: 8)")
    add("--timeout", type=_count, default=60, metavar="S", help="seconds that a board may be silent (default: 60)")


def ssh_from(args: Namespace) -> Ssh:
    for host in args.hosts:
        destination(host)  # a mistake in any stops them all
    options = [f"--{name}={value}" for name in ("config", "data") if (value := getattr(args, name, None))]
    return Ssh(args.ssh, args.remote, options, args.timeout)


def report(args: Namespace, ssh: Ssh, work: Callable[[str], str]) -> int:
    """Does the work on every board, with a line for each as it finishes. Returns the exit status."""
    hosts, status = list(dict.fromkeys(args.hosts)), 0
    width = max(map(len, hosts))
    pool = ThreadPoolExecutor(args.jobs)
    try:
        working = {pool.submit(work, host): host for host in hosts}
        while working:
            for future in wait(working, _WAKE_S, FIRST_COMPLETED).done:
                try:
                    outcome, reply = "ok", future.result()
                except (UserError, OSError) as error:
                    outcome, reply, status = "FAILED", str(error), 1
                tqdm.write(f"{working.pop(future):{width}}  {outcome:6}  {for_terminal(reply)}")
                sys.stdout.flush()
    finally:
        ssh.stopping.set()
        pool.shutdown(cancel_futures=True)
    return status


def _words(text: str) -> list[str]:
    try:
        words = shlex.split(text)
    except ValueError:
        raise ArgumentTypeError("a quotation mark is not closed") from None
    if not words or words[0].startswith("-"):
        raise ArgumentTypeError("begin with the program's name, and then any options")
    return words


def add_pull_trips_arguments(parser: ArgumentParser) -> None:
    add_fleet_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="STUDY", help="the folder for the trips")


def pull_trips(args: Namespace) -> int:
    """Copies boards' trips into a study, over your own ssh. It resumes, verifies, and skips what the study has."""
    ssh = ssh_from(args)
    if args.out.is_file():
        raise UserError(f"{args.out}: a file, where --out takes the study's folder")
    args.out.mkdir(0o700, parents=True, exist_ok=True)
    lock = lock_folder(args.out)
    try:
        with tqdm(desc="pulling", unit="B", unit_scale=True, disable=None, leave=False) as bar:
            return report(args, ssh, Puller(args.out, ssh, bar.update).pull)
    finally:
        os.close(lock)


def add_push_bundle_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, metavar="BUNDLE", help="a .dlm file that `export` wrote")
    add_fleet_options(parser)


def push_bundle(args: Namespace) -> int:
    """Installs a bundle on boards, over your own ssh. Each checks it, switches to it and keeps its previous one."""
    bundle = load_bundle(args.bundle)
    run_self_tests(bundle.models, bundle.origin)
    ssh = ssh_from(args)
    return report(args, ssh, partial(push, bundle, ssh))


def add_update_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("image", type=Path, metavar="IMAGE", help="a card image that `driveload image` wrote")
    add_fleet_options(parser, paths=False)
    parser.add_argument("--now", action="store_true", help="switch without waiting for the car to be parked")
    span = argument_type(whole(0, 100_000))
    parser.add_argument("--wait", type=span, default=900, metavar="S", help="seconds for the outcome (default: 900)")


def update(args: Namespace) -> int:
    """Puts an image's system in the spare slot of boards' cards, over your own ssh, as root. Each switches to it when
    its car is parked, and goes back by itself if it is not healthy. Trips, drivers, models and settings stay.
    """
    ssh = ssh_from(args)
    with (
        system_in(user_path(args.image)) as system,
        tqdm(desc="updating", unit="B", unit_scale=True, disable=None, leave=False) as bar,
    ):
        return report(args, ssh, Updater(system, ssh, args.now, args.wait, bar.update).update)
