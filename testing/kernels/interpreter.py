"""A process in which Triton interprets its kernels.

Triton chooses between compiling and interpreting when it is imported, so one process cannot do both.
"""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache


def interpret(function, /, **arguments):
    """Call a module-level function there. Its result or exception comes back."""
    return _process().submit(function, **arguments).result()


@cache
def _process():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), initializer=_configure)


def _configure():
    os.environ.update(TRITON_INTERPRET="1", FLINCH_SCORER="triton", OMP_NUM_THREADS="1")
