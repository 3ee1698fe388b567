"""Puts the files of `tlsync init` in the wheel."""

import runpy
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundledFilesHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            return
        bundled = runpy.run_path(str(Path(self.root, "exporter", "bundled_files.py")))
        for name, path in bundled["files"]().items():
            build_data["force_include"][str(path)] = f"{bundled['IN_WHEEL']}/{name}"
