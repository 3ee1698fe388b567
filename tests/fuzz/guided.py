"""One target under atheris: `python -m tests.fuzz.guided TARGET FILE` replays a finding."""

import sys
from random import Random

import atheris

from tests.fuzz.mutation import mutated

with atheris.instrument_imports(include=["tlsync", "exporter"]):
    from tests.fuzz.targets import TARGETS


def mutate(data, max_size, seed):
    random = Random(seed)
    if random.random() < 0.5:
        return mutated(data, random)[:max_size]
    return atheris.Mutate(data, max_size)


target = TARGETS[sys.argv.pop(1)]
atheris.Setup(sys.argv, lambda data: target.run(data) and None, custom_mutator=mutate)
atheris.Fuzz()
