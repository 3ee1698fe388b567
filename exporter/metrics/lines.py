"""A series' line, which is the same in Prometheus's text format and in OpenMetrics."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from typing import Any

from prometheus_client.utils import floatToGoString

# Names and small numbers recur in most lines.
_number = lru_cache(4_096)(floatToGoString)


@lru_cache(16_384)
def _escaped(value: str) -> str:
    return value.replace("\\", r"\\").replace("\n", r"\n").replace('"', r"\"")


@cache
def line_writer(name: str, labels: tuple[str, ...]) -> Callable[[Sequence[str], Any], str]:
    """A function of the labels' values and the series' value."""
    pairs = ",".join(f'{label}="{{{labels.index(label) + 1}}}"' for label in sorted(labels))
    fill = (name + ("{{" + pairs + "}}" if labels else "") + " {0}\n").format
    return lambda values, value: fill(_number(value), *map(_escaped, values))
