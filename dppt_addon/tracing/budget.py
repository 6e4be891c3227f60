"""How many paths to trace in one launch."""

import ctypes
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import TypeVar

import drjit as dr
import mitsuba as mi

from ..common.errors import is_lack_of_memory

BYTES_PER_PATH = 1024
"""What a launch holds for each, with room to spare."""
FEWEST, FOR_A_CPU, FOR_A_GPU = 2**12, 2**20, 2**23
"""Few enough to stay near a CPU's cache, or enough to fill a GPU."""
Returned = TypeVar("Returned")


def _free_bytes() -> float:
    """Infinite where the system does not say."""
    if dr.backend_v(mi.Float) == dr.JitBackend.CUDA:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        context = ctypes.c_void_p()
        driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
        driver.cuCtxPushCurrent_v2(context)
        failed = driver.cuMemGetInfo_v2(ctypes.byref(free), ctypes.byref(total))
        driver.cuCtxPopCurrent_v2(ctypes.byref(context))
        return float("inf") if failed else free.value
    if not os.path.exists("/proc/meminfo"):
        return float("inf")
    with open("/proc/meminfo", encoding="ascii") as lines:
        return next(
            1024 * int(line.split()[1]) for line in lines if line.startswith("MemAvailable")
        )


class Budget:
    def __init__(self) -> None:
        self.lanes = FOR_A_CPU if dr.backend_v(mi.Float) == dr.JitBackend.LLVM else FOR_A_GPU
        free = _free_bytes()
        while self.lanes > FEWEST and self.lanes * BYTES_PER_PATH > free / 2:
            self.lanes //= 2

    def shrinking(self, work: Callable[[], Returned]) -> Returned:
        """Each time that memory runs out, call `work` again with half as many lanes."""
        while True:
            try:
                return work()
            except (MemoryError, RuntimeError) as error:
                if not is_lack_of_memory(error) or self.lanes <= FEWEST:
                    raise
            self.lanes //= 2
            dr.flush_malloc_cache()


@cache
def budget() -> Budget:
    """The budget of this process's device, measured when it is first asked for."""
    return Budget()
