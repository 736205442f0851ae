"""Maps the source folders to packages and compiles the kernels; pyproject.toml has the rest."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, find_packages, setup

if sys.platform == "win32":
    sys.exit(
        "driveload does not run on Windows itself. Install WSL 2 with `wsl --install`, "
        "and then install driveload in its Linux; docs/platforms.md has the steps."
    )

ROOTS = {"driveload": "edge", "driveload_native": "native", "driveload_tools": "tools"}
DATA = {"driveload.starter": "models", "driveload.board": "board"}
LINUX_ONLY = {"socketcan"}
# Cython's own support code, which would otherwise take 150 kB of the car's memory in each kernel that has a memoryview.
SHARED = "driveload_native._cyutility"

NATIVE = Path("native/driveload_native")
OPTIONS = ["-O3", "-g0"]
# Not on macOS, where one build may serve two kinds of processor.
WITH_AVX2 = sysconfig.get_platform() == "linux-x86_64"


def is_wanted(name: str) -> bool:
    return (sys.platform == "linux" or name not in LINUX_ONLY) and (WITH_AVX2 or not name.endswith("_avx2"))


kernels = [
    Extension(
        f"driveload_native.{source.stem}",
        [source.as_posix()],
        include_dirs=[NATIVE.as_posix()],
        define_macros=[("WITH_AVX2", str(int(WITH_AVX2)))],
        extra_compile_args=[*OPTIONS, *["-mavx2"] * source.stem.endswith("_avx2")],
    )
    for source in sorted(NATIVE.glob("*.pyx"))
    if is_wanted(source.stem)
]

setup(
    package_dir={name: f"{root}/{name}" for name, root in ROOTS.items()} | DATA,
    packages=[*(name for root in ROOTS.values() for name in find_packages(root)), *DATA, "driveload.board.vehicles"],
    package_data={
        "": ["py.typed", "*.pyi", "*.toml"],
        "driveload.starter": ["*.dlm", "*.trip", "*.md"],
        "driveload.board": ["*.dbc", "*.vspec", "boot/driveload.toml", "system/*"],
        "driveload.api": ["page/*"],
        "driveload_tools.hil": ["scenarios/*.toml"],
        "driveload_tools.report": ["*.html", "*.js"],
        "driveload_tools.importers.forms": ["mappings/*.toml"],
    },
    options={"build_ext": {"parallel": os.cpu_count()}},
    ext_modules=cythonize(
        [*kernels, Extension(SHARED, [(NATIVE / "_cyutility.c").as_posix()], extra_compile_args=OPTIONS)],
        shared_utility_qualified_name=SHARED,
        include_path=["native"],
        build_dir="build",
        cache=os.environ.get("CYTHON_CACHE_DIR", False),
        compiler_directives=dict.fromkeys(("boundscheck", "wraparound", "auto_pickle", "autotestdict"), False)
        | {"cdivision": True},
    ),
)
