"""Put the loops' machine code into a wheel. `DUALGAP_RELEASE=1` builds it for every CPU level."""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class MachineCode(BuildHookInterface):
    """Compiles for a wheel. An editable installation compiles on demand instead."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self.objects = tempfile.TemporaryDirectory()
        if version == "editable":
            return
        command = [sys.executable, "-B", "-m", "dualgap.core.compiled.build", self.objects.name]
        if os.environ.get("DUALGAP_RELEASE") == "1":
            command.append("--release")
        # Settings such as NUMBA_DISABLE_JIT must not shape a wheel.
        environment = {key: os.environ[key] for key in os.environ if not key.startswith("NUMBA_")}
        subprocess.run(command, cwd=Path(self.root, "src"), env=environment, check=True)
        build_data["force_include"][self.objects.name] = "dualgap/core/compiled/objects"
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-" + re.sub("[-.]", "_", sysconfig.get_platform())

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self.objects.cleanup()
