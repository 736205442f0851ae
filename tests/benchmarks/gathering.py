"""The part of `commands` that gathers a study: imports, and push and pull through a real sshd on loopback."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from pathlib import Path

from cars import data_folder
from measure import Figure, require
from replay import metered

from driveload.bundle.loading import STARTER
from driveload.storage.folder import DataFolder

sys.path.append(str(Path(__file__).parents[1]))
from driveload.storage.writer import change_header
from support.sshd import sshd

DRIVELOAD = Path(sys.executable).with_name("driveload")
PANDAS = "import pandas, sys; [pandas.read_csv(name) for name in sys.argv[1:]]"


def imports(folder):
    """It leaves the study `sim1` in the folder."""
    data = data_folder()
    ratings = sorted(data.glob("ratings/affectiveroad/*.csv"))
    rated = "--file-name", "drive_{drive}_of_{driver}", "--label", "stress", "--rating", "0", "1"
    for name, files, words in (
        ("sim1", sorted(data.glob("sim1/T*.csv")), ["sim1", data / "sim1"]),
        ("ratings", ratings, ["table", *ratings, *rated]),
    ):
        ours = metered(DRIVELOAD, "import", *words, "--out", folder / name).seconds
        theirs = metered(sys.executable, "-c", PANDAS, *files).seconds
        yield Figure(f"import {words[0]}, {len(files)} files", "s", ours, "pandas only reading them", theirs)


def fleet(folder, long_trip, short_trips):
    """By elapsed time, since the boards' work is done by the children of sshd. All of them share this machine."""
    folder.mkdir()
    with sshd(folder) as ssh:
        for what, cars, trips in (
            ("a 1 h trip", 1, [long_trip]),
            (f"{len(short_trips)} trips", 1, short_trips),
            ("8 cars, 1 h each", 8, [long_trip]),
        ):
            yield from _transfers(ssh, folder / f"{cars}x{len(trips)}", what, cars, trips)


def _transfers(ssh, folder, what, cars, trips):
    hosts, study = [f"car{number + 1}" for number in range(cars)], folder / "study"
    for host in hosts:
        DataFolder(folder / host).close()
        for number, trip in enumerate(trips):
            copy = shutil.copy(trip, folder / host / "trips" / f"{host}-{number:06}.trip")
            change_header(copy, {"drive_ids": [os.urandom(10).hex()]})  # or pull would take it for the same drive
    own_data = shlex.join(["sh", "-c", f'exec {ssh} "$0" "$1 --data={folder}/$0"'])
    reach = *hosts, "--ssh", own_data, "--remote", DRIVELOAD

    def on_each(script):
        return _elapsed("sh", "-c", f"for host in {' '.join(hosts)}; do ({script}) & done; wait")

    (folder / "tar").mkdir()
    os.sync()
    copy = on_each(f"{ssh} $host tar c -C {folder}/$host/trips . | tar x -C {folder}/tar && sync -f {folder}")
    yield Figure(f"pull, {what}", "s", _elapsed(DRIVELOAD, "pull", *reach, "--out", study), "tar over ssh", copy)
    require(len(list(study.glob("*.trip"))) == cars * len(trips), "pull left some trips behind")
    login = on_each(f"{ssh} $host true")
    yield Figure("pull, with nothing new", "s", _elapsed(DRIVELOAD, "pull", *reach, "--out", study), "logins", login)
    if len(trips) == 1:
        yield Figure(f"push to {cars}", "s", _elapsed(DRIVELOAD, "push", STARTER, *reach), "logins", login)


def _elapsed(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=600)
    return time.perf_counter() - start
