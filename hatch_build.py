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
    *("-shared", "-fPIC", "-O3", "-s", "-std=gnu11", "-Wall", "-Werror", "-fno-math-errno"),
    *("-fno-strict-aliasing", "-fvisibility=hidden"),
    # Any processor of this kind can run it, and rounds as every other does.
    *("-mcpu=baseline", "-ffp-contract=off"),
    # It takes what it needs of Python and of the C library from the process that loads it.
    *(
        ("-undefined", "dynamic_lookup")
        if sys.platform == "darwin"
        else ("-nostdlib", "-fno-stack-protector")
    ),
)


class CompileKernel(BuildHookInterface[Any]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = self.root / _KERNEL
        # Built aside and then moved, so that a service that runs from this folder keeps the one it has.
        with tempfile.TemporaryDirectory(dir=folder, prefix=".build-") as scratch:
            built, caches = Path(scratch, "native.abi3.so"), ("ZIG_GLOBAL_CACHE_DIR", "ZIG_LOCAL_CACHE_DIR")
            command = [sys.executable, "-m", "ziglang", "cc", *_FLAGS, folder / "module.c", "-o", built]
            subprocess.run(command, check=True, env=os.environ | dict.fromkeys(caches, scratch))
            built.replace(folder / built.name)
        platform = sysconfig.get_platform().replace("-", "_").replace(".", "_")
        build_data.update(pure_python=False, tag=f"cp311-abi3-{platform}")
        build_data["artifacts"].append(str(_KERNEL / built.name))
