"""Compiles the kernel when mailflock is installed. The compiler is a Python package, so Python is enough."""

import os
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_KERNEL = Path("app/mailflock/kernel")
_FLAGS = (
    *("-shared", "-fPIC", "-O3", "-s", "-std=c11", "-Wall", "-Werror", "-fno-math-errno"),
    # Any processor of this kind can run it, and rounds as every other does.
    *("-mcpu=baseline", "-ffp-contract=off"),
    # It needs no C library, and macOS alone insists on one.
    *(() if sys.platform == "darwin" else ("-nostdlib", "-ffreestanding", "-fno-stack-protector")),
)


class CompileKernel(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = self.root / _KERNEL
        # Built aside and then moved, so that a service that runs from this folder keeps the one it has.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".build-") as scratch:
            built, caches = Path(scratch, "libkernel.so"), ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR")
            command = [
                sys.executable,
                "-m",
                "ziglang",
                "cc",
                *_FLAGS,
                *sorted(folder.glob("*.c")),
                "-o",
                built,
            ]
            subprocess.run(command, check=True, env=os.environ | dict.fromkeys(caches, scratch))
            built.replace(folder / built.name)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"py3-none-{platform}")
        build_data["artifacts"].append(str(_KERNEL / built.name))
