"""Settings of the interpreter and of glibc that suit a small process with many threads."""

import ctypes
import gc
import platform
import sys

_M_ARENA_MAX = -8
_HAS_GLIBC = platform.libc_ver()[0] == "glibc"


def tune_process() -> None:
    sys.setswitchinterval(0.001)  # With Python's default, a busy tail keeps /health waiting.
    gc.set_threshold(20_000)  # With the default, every batch of messages sets off collections.
    gc.freeze()  # The modules stay for good, and a full collection would take long over them.
    if _HAS_GLIBC:  # By default each thread keeps what it has freed, where no other can use it.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 2)


def return_freed_memory() -> None:
    """Call it once streams, threads or Kafka clients have been replaced.

    Their cycles are old, so only a full collection frees them. Then glibc would keep the memory.
    """
    gc.collect()
    if _HAS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
