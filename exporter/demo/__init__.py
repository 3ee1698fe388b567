"""A sender, a receiver and the real sidecar on an embedded broker, with a loss and its repair."""

from exporter.demo.scene import RECEIVER, STREAM, set_scene
from exporter.demo.story import Derailed, Story

__all__ = ["RECEIVER", "STREAM", "Derailed", "Story", "set_scene"]
