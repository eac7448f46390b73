"""Device functions that both kernels use."""

import triton.language as tl

from flinch_kernels.launch import jit


@jit
def load_integers(pointer: tl.tensor, offsets: tl.tensor, mask: tl.tensor, wide: tl.tensor) -> tl.tensor:
    """int32 or int64 values as int64, and -1 where masked. A run-time flag lets one binary serve both widths."""
    if wide != 0:
        values = tl.load(pointer.to(tl.pointer_type(tl.int64)) + offsets, mask, other=-1)
    else:
        values = tl.load(pointer.to(tl.pointer_type(tl.int32)) + offsets, mask, other=-1).to(tl.int64)
    return values


@jit
def arrives_last(counter: tl.tensor, programs: tl.tensor) -> tl.tensor:
    """True in the last of `programs` to get here, which then sees all that the others stored.

    That one adds up their partial results in a fixed order, so the sum does not depend on who came when. Nobody waits,
    so the programs need not be resident together. The counter is left at zero for the next launch.
    """
    tl.debug_barrier()  # one thread does the atomic, and its release must cover the stores of every thread
    last = tl.atomic_add(counter, 1, sem="acq_rel", scope="gpu") == programs - 1
    tl.store(counter, 0, last)
    return last
