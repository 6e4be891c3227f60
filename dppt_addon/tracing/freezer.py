"""Kernels that are traced once and then launched again without running their Python."""

from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any, ParamSpec, TypeVar

import drjit as dr

Arguments = ParamSpec("Arguments")
Returned = TypeVar("Returned")


class Freezer:
    """Recordings for one run. Dr.Jit infers array sizes from them, so runs cannot share any."""

    def __init__(self) -> None:
        self._frozen: dict[object, Callable[..., Any]] = {}

    def __call__(
        self,
        function: Callable[Arguments, Returned],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Returned:
        # Dr.Jit 1.5 skips a Python object that it has met before in the arguments. As small
        # integers are shared objects, it would replay the recording for 1 path when asked for 2.
        key = function, *_integers([args, kwargs])
        if key not in self._frozen:
            self._frozen[key] = dr.freeze(function, auto_opaque=False)
        returned: Returned = self._frozen[key](*args, **kwargs)
        return returned


def _integers(tree: Any) -> Iterator[int]:
    if isinstance(tree, int):
        yield tree
    elif is_dataclass(tree):
        yield from _integers(vars(tree))
    elif isinstance(tree, list | tuple | dict):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from _integers(item)
