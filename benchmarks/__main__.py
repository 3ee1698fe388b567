"""python -m benchmarks [NAME ...]"""

import os
import platform
import sys
from contextlib import redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import backlog, fleet, reaction, throughput
from tests.support.kafka import Kafka

BENCHMARKS = {
    each.__name__.rpartition(".")[2]: each for each in (throughput, backlog, reaction, fleet)
}


def main(names):
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    out = sys.stdout
    print(
        f"{os.cpu_count()} cores, Python {platform.python_version()}, load {os.getloadavg()[0]:.1f}"
    )
    for name in names or BENCHMARKS:
        # Discard stdout, because the servers print their logs there when they stop.
        with (
            TemporaryDirectory() as folder,
            Path(os.devnull).open("w") as null,
            redirect_stdout(null),
        ):
            print(f"\n## {name}\n\n| | Measured | Goal |\n|---|---|---|", file=out)
            with Kafka(Path(folder, "kafka")) as kafka:
                for row in BENCHMARKS[name].measure(kafka, Path(folder)):
                    print(f"| {' | '.join(row)} |", file=out, flush=True)


main(sys.argv[1:])
