"""The card image: a FAT boot partition with Debian's kernel, the read-only root, and a data partition.

Making it needs neither root nor mounts.
"""

import gzip
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from driveload_tools.image.cache import cached, contents
from driveload_tools.image.debian import SUITE, archive, unpack
from driveload_tools.image.host import call, checkout
from driveload_tools.image.root import debian_tree, root_image, write_tree

SERIES = "6.1"
BOARDS = (
    *(f"bcm2837-rpi-{model}" for model in ("3-a-plus", "3-b", "3-b-plus")),
    *(f"bcm2711-rpi-{model}" for model in ("4-b", "400")),
)
UNUSED_DRIVERS = (
    *("drivers/gpu", "drivers/infiniband", "drivers/scsi", "drivers/staging", "drivers/target"),
    "drivers/media/[!m]*",  # USB audio needs mc
    *("drivers/net/ethernet/[!b]*", "drivers/net/wireless/[!b]*", "drivers/bluetooth", "net/bluetooth", "sound/soc"),
    *("fs/btrfs", "fs/ceph", "fs/gfs2", "fs/nfs*", "fs/ocfs2", "fs/smb", "fs/xfs", "net/netfilter"),
)
# Debian builds neither the Pi's undervoltage alarm nor the bench's simulated devices.
EXTRA_MODULES = (
    "drivers/hwmon/raspberrypi-hwmon.c",
    *("kernel/irq/irq_sim.c", "drivers/gpio/gpio-sim.c", "drivers/gpio/gpiolib.h", "drivers/i2c/i2c-stub.c"),
)
TREE_SOURCES = ("arch/arm/boot/dts/bcm2*", "include/dt-bindings/*", "include/uapi/linux/input-event-codes.h")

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


def kernel() -> Path:
    """Holds `vmlinuz`, the modules in `root`, `headers`, and parts of the `source`, all of one release."""

    def build(out: Path) -> None:
        with archive() as debian:
            release = debian.kernel_release()
            common = release.replace("-arm64", "-common")
            image = debian.fetch(f"linux-image-{release}")
            headers = debian.fetch(
                f"linux-headers-{release}", f"linux-headers-{common}", f"linux-kbuild-{SERIES}:native"
            )
            source = debian.fetch(f"linux-source-{SERIES}")
        unpack(image, out / "root", ["./usr/lib/linux-image-*", *(f"*/kernel/{path}" for path in UNUSED_DRIVERS)])
        (out / "root" / "boot" / f"vmlinuz-{release}").rename(out / "vmlinuz")
        unpack(headers, out / "headers")
        unpack(source, out / "source")
        tarball = out / "source" / "usr" / "src" / f"linux-source-{SERIES}.tar.xz"
        wanted = [f"linux-source-{SERIES}/{path}" for path in EXTRA_MODULES + TREE_SOURCES]
        call("tar", "-xf", tarball, "-Ixz -T0", "--strip-components=1", "--wildcards", *wanted, cwd=out / "source")
        tarball.unlink()
        _add_modules(out, release)

    return cached("kernel", build, SUITE)


def release_of(linux: Path) -> str:
    return next((linux / "root" / "lib" / "modules").iterdir()).name


def load_order(linux: Path, names: tuple[str, ...]) -> list[Path]:
    """The files of these modules, each after those that it needs."""
    options = ("--dirname", linux / "root", "--set-version", release_of(linux), "--config", "/dev/null")
    lines = call("modprobe", *options, "--show-depends", "--all", *names).splitlines()
    return [Path(line[7:].strip()) for line in dict.fromkeys(lines) if line.startswith("insmod ")]


def device_trees(linux: Path, overlay: Path) -> Path:
    """Debian's own have no symbols, without which no overlay can refer to their nodes."""

    def build(out: Path) -> None:
        source = linux / "source"
        for board in BOARDS:
            tree = source / "arch" / "arm" / "boot" / "dts" / f"{board}.dts"
            text = call("cpp", "-nostdinc", "-undef", "-xassembler-with-cpp", "-I", source / "include", tree)
            call("dtc", "--quiet", "--symbols", "--out", out / f"{board}.dtb", "-Odtb", input=text)
        (out / "overlays").mkdir()
        call("dtc", "--symbols", "--out", out / "overlays" / f"{overlay.stem}.dtbo", "-Odtb", overlay)

    return cached("device-trees", build, linux.name, overlay.read_bytes())


def _add_modules(linux: Path, release: str) -> None:
    work = linux / "extra"
    work.mkdir()
    for path in EXTRA_MODULES:
        shutil.copy(linux / "source" / path, work)
    # irq_sim is written to be built in. As a module it needs a licence, and may call only what is exported.
    text = (work / "irq_sim.c").read_text().replace("irq_to_desc(", "exported_desc(")
    shim = "#include <linux/module.h>\n#define exported_desc(n) irq_data_to_desc(irq_get_irq_data(n))\n"
    (work / "irq_sim.c").write_text(f'{shim}{text}MODULE_LICENSE("GPL");\n')
    (work / "Kbuild").write_text("".join(f"obj-m += {source.stem}.o\n" for source in work.glob("*.c")))
    built = linux / "headers" / "usr" / "src" / f"linux-headers-{release}"
    makefile = built.with_name(built.name.replace("-arm64", "-common")) / "Makefile"
    call("make", "-j2", "-C", built, "-f", makefile, f"M={work}", "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-")
    extra = linux / "root" / "lib" / "modules" / release / "extra"
    extra.mkdir()
    for module in work.glob("*.ko"):
        call("aarch64-linux-gnu-strip", "--strip-debug", "-o", extra / module.name, module)
    call("depmod", "--basedir", linux / "root", release)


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
