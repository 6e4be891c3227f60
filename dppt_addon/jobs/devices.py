"""Which of CUDA, Metal and LLVM can trace here, and how to fix those that cannot."""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..common.errors import InputError

OLDEST_LLVM = 19
"""With LLVM 15 or 16, Dr.Jit aborts the process in the middle of compiling a kernel."""
_BROKEN = "It cannot trace rays"
_GET_LLVM = {
    "linux": "Install LLVM 19 or newer (Debian and Ubuntu: sudo apt install libllvm19)",
    "darwin": "Install LLVM 19 or newer (brew install llvm)",
    "win32": "Install LLVM 19 or newer (winget install LLVM.LLVM) and add its bin folder to PATH",
}


@dataclass(frozen=True)
class Finding:
    device: str
    problem: str
    """Why it cannot be used and what to do. Empty if it can."""


def examine(wanted: str = "auto") -> Iterator[Finding]:
    """Try the devices in order of preference. A usable one is active when it is yielded."""
    if wanted != "cpu":
        yield Finding("cuda", _cuda_problem())
        yield Finding("metal", _metal_problem())
    if wanted != "gpu":
        yield Finding("cpu", _llvm_problem())


def activate(wanted: str, warn: Callable[[str], None] = print) -> str:
    problems = []
    for finding in examine(wanted):
        if not finding.problem:
            mi.set_log_level(mi.LogLevel.Error)
            # On the CPU, a copy of the gradient for each thread is far faster than atomics.
            dr.set_expand_threshold(2**28 // dr.thread_count())
            return finding.device
        problems.append(f"{finding.device}: {finding.problem}")
        if wanted == "auto" and finding.device != "cpu" and finding.problem.startswith(_BROKEN):
            warn(f"The GPU is not used. {finding.problem}")
    heading = "No GPU can be used." if wanted == "gpu" else "There is no device to trace on."
    raise InputError("\n".join([heading, *problems]))


def _cuda_problem() -> str:
    if "cuda_ad_rgb" not in mi.variants() or not dr.has_backend(dr.JitBackend.CUDA):
        return "No NVIDIA GPU was found. If there is one, install its current driver."
    return _start("cuda_ad_rgb", "Install the current NVIDIA driver, with OptiX")


def _metal_problem() -> str:
    if "metal_ad_rgb" not in mi.variants() or not dr.has_backend(dr.JitBackend.Metal):
        return "Metal needs a Mac with Apple silicon."
    return _start("metal_ad_rgb", "Update macOS")


def _llvm_problem() -> str:
    fix = _GET_LLVM.get(sys.platform, _GET_LLVM["linux"])
    fix += ", or set DRJIT_LIBLLVM_PATH to its library"
    if not dr.has_backend(dr.JitBackend.LLVM):
        return f"No usable LLVM library was found. {fix}."
    if (major := dr.detail.llvm_version()[0]) < OLDEST_LLVM:
        return f"LLVM {major} is too old. {fix}."
    return _start("llvm_ad_rgb", fix)


def _start(variant: str, fix: str) -> str:
    try:
        mi.set_variant(variant)
        mi.load_dict({"type": "scene", "shape": {"type": "cube"}})
    except (ImportError, RuntimeError) as error:
        return f"{_BROKEN} ({error}). {fix}."
    return ""
