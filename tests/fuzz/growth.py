"""Whether CPU time grows with the input's size and no faster: each shape at two sizes."""

import gc
import time

from tests.fuzz.shapes import SHAPES
from tests.fuzz.targets import TARGETS

SMALL = 50_000
SMALL_OF = {"configuration": 6_000, "data-stream": 25_000}
TIMES = 8
MAX_GROWTH = 3 * TIMES  # Quadratic time would grow 64 times.
TOO_SHORT = 0.002  # Seconds, below which the clock's noise would decide.


def is_linear(name):
    run, small, verdicts = TARGETS[name].run, SMALL_OF.get(name, SMALL), []
    for shape, build in SHAPES.get(name, {}).items():
        before, after = (_seconds(run, build(size)) for size in (small, small * TIMES))
        growth = after / max(before, TOO_SHORT)
        verdicts.append(growth <= MAX_GROWTH)
        times = f"{before * 1000:7.1f} ms {after * 1000:8.1f} ms {growth:5.1f}x"
        print(f"{name:14}{shape:20}{times}{'' if verdicts[-1] else '  TOO STEEP'}", flush=True)
    return all(verdicts)


def _seconds(run, data):
    gc.collect()
    began = time.process_time()
    run(data)
    return time.process_time() - began
