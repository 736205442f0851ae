"""Builds a card image for a Raspberry Pi 3 or 4 from Debian's packages. Its settings can be edited on any laptop."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from driveload.core.errors import UserError
from driveload.storage.files import scratch_folder
from driveload.system.keys import read_keys
from driveload.system.service import first_settings
from driveload_tools.image.card import card_image, copy_card, write_boot_files
from driveload_tools.image.host import BUILDING, check_new, require


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the image to write, such as card.img")
    parser.add_argument("--vehicle", metavar="V", help="a built-in name or a profile's file, to put in the settings")
    parser.add_argument("--ssh-key", type=Path, metavar="FILE", help="a public key that may log in")


def run(args: Namespace) -> None:
    out = args.out.expanduser()
    if out.is_block_device():
        raise UserError(f"{out} is a disk; write a file, and put that on the card with Raspberry Pi Imager or dd")
    check_new(out)
    files = first_settings(args.vehicle) if args.vehicle else {}
    if args.ssh_key:
        files["authorized_keys"] = read_keys(args.ssh_key.expanduser()).encode()
    require(BUILDING)
    with scratch_folder(out.parent) as folder:
        draft = folder / "card.img"
        copy_card(card_image(), draft)
        write_boot_files(draft, files)
        check_new(out)
        draft.rename(out)
    print(f"{out}: {out.stat().st_size / 1e6:.0f} MB")
