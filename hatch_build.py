"""Puts the files of `tlsync init` in the wheel."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KitHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return
        kit = runpy.run_path(str(Path(self.root, "exporter", "kit.py")))
        for name, path in kit["files"]().items():
            build_data["force_include"][str(path)] = f"{kit['IN_WHEEL']}/{name}"
