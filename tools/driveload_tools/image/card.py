"""The card image: a FAT boot partition with Debian's kernel, the read-only root, and a data partition.

Making it needs neither root nor mounts.
"""

import gzip
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from driveload_tools.image.cache import cached, contents
from driveload_tools.image.host import call, checkout
from driveload_tools.image.kernel import (
    device_trees,
    kernel,
    load_order,
)
from driveload_tools.image.root import debian_tree, root_image, write_tree

MIB = 1 << 20
SECTOR = 512
ALIGNMENT = 4 * MIB  # a card's erase block
BOOT_SIZE = 128 * MIB
DATA_SIZE = 256 * MIB  # until the first start
EARLY_MODULES = (
    *("bcm2835_dma", "bcm2835", "sdhci_iproc", "mmc_block", "fixed", "gpio_regulator"),  # a Pi's card slot
    *("virtio_pci", "virtio_blk", "virtio_console"),
    *("squashfs", "overlay", "crc32c_generic", "ext4", "vfat", "nls_cp437", "nls_ascii", "nls_utf8"),
)


def card_image() -> Path:
    """In the cache, so copy it before changing it."""
    board, linux, debian = checkout() / "board", kernel(), debian_tree()
    trees, root = device_trees(linux, board / "mcp2515.dts"), root_image(debian, linux)
    settings, init = contents(board / "boot"), (board / "init").read_bytes()

    def build(out: Path) -> None:
        early = {"init": init, "bin/busybox": (debian / "busybox").read_bytes()}
        for number, module in enumerate(load_order(linux, EARLY_MODULES)):
            early[f"modules/{number:02}-{module.name}"] = module.read_bytes()
        write_tree(out / "early", early)
        (out / "early" / "bin" / "busybox").chmod(0o755)
        boot = contents(debian / "firmware") | contents(trees) | settings
        boot |= {"vmlinuz": (linux / "vmlinuz").read_bytes(), "initrd.img": initramfs(out / "early")}
        boot["firmware-licence.txt"] = (debian / "root/usr/share/doc/raspi-firmware/copyright").read_bytes()
        _partition(out / "card.img", root)
        write_boot_files(out / "card.img", boot)

    return cached("card-image", build, root.parent.name, trees.name, settings, init) / "card.img"


def copy_card(card: Path, to: Path) -> None:
    call("cp", "--sparse=always", "--", card, to)


def write_boot_files(card: Path, files: dict[str, bytes]) -> None:
    """As a laptop would, with the card in its slot."""
    with TemporaryDirectory() as folder:
        write_tree(Path(folder), files)
        for path in Path(folder).iterdir():
            call("mcopy", "-i", _boot_partition(card), "-s", "-o", path, "::")


def read_boot_file(card: Path, name: str) -> bytes | None:
    if f"::/{name}" not in call("mdir", "-i", _boot_partition(card), "-b").splitlines():
        return None
    with TemporaryDirectory() as folder:
        call("mcopy", "-i", _boot_partition(card), f"::{name}", folder)
        return (Path(folder) / name).read_bytes()


def initramfs(folder: Path) -> bytes:
    """Linux unpacks several of these, if they are joined end to end."""
    names = "\n".join(str(path.relative_to(folder)) for path in sorted(folder.rglob("*")))
    archive = folder.absolute().with_suffix(".cpio")
    call("cpio", "--create", "--format=newc", "--owner=+0:+0", "-O", archive, input=names, cwd=folder)
    return gzip.compress(archive.read_bytes(), compresslevel=1)


def _boot_partition(card: Path) -> str:
    return f"{card}@@{ALIGNMENT}"


def _partition(card: Path, root: Path) -> None:
    root_start = ALIGNMENT + BOOT_SIZE
    root_size = -(-root.stat().st_size // ALIGNMENT) * ALIGNMENT
    data_start = root_start + root_size
    with card.open("wb") as file, root.open("rb") as source:
        file.truncate(data_start + DATA_SIZE)
        file.seek(root_start)
        shutil.copyfileobj(source, file)
    parts = ((ALIGNMENT, BOOT_SIZE, "c"), (root_start, root_size, "83"), (data_start, DATA_SIZE, "83"))
    table = "".join(f"{start // SECTOR},{size // SECTOR},{kind}\n" for start, size, kind in parts)
    call("sfdisk", "--quiet", "--no-tell-kernel", card, input=f"label: dos\n{table}")
    place = ("--offset", str(ALIGNMENT // SECTOR), card, str(BOOT_SIZE // 1024))
    call("mkfs.fat", "-F", "32", "-s", "2", "-n", "DRIVELOAD", *place)
    # Few inodes and a fixed journal suit the size that it grows to, and keep the growing quick.
    layout = ("-t", "ext4", "-b", "4096", "-i", "131072", "-m", "1", "-J", "size=32", "-O", "^resize_inode,meta_bg")
    call("mke2fs", "-F", *layout, "-L", "data", "-E", f"offset={data_start},nodiscard", card, f"{DATA_SIZE // MIB}M")
