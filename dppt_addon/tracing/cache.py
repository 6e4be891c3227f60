"""A record for each vertex of a path, in the memory of the thread that traces it."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

import drjit as dr
import mitsuba as mi

Record = TypeVar("Record")


class Cache(Generic[Record]):
    """`dr.alloc_local` for nested dataclasses and lists, without the cost of clearing it first.

    Fields that are never read back take no memory: Dr.Jit compiles only what is used.
    """

    DRJIT_STRUCT: ClassVar = {"slots": list}

    def __init__(self, like: Record | None = None, size: int = 0) -> None:
        self.like, self.size = like, size
        self.slots = [dr.alloc_local(type(leaf), size) for leaf in _leaves(like)]

    def write(self, index: mi.UInt32, record: Record) -> None:
        for slot, leaf in zip(self.slots, _leaves(record), strict=True):
            slot.write(leaf, index)

    def read(self, index: mi.UInt32, active: mi.Bool = True) -> Record:
        record: Record = _rebuilt(self.like, (slot.read(index, active) for slot in self.slots))
        return record


def _leaves(tree: Any) -> Iterator[Any]:
    if is_dataclass(tree):
        for field in fields(tree):
            yield from _leaves(getattr(tree, field.name))
    elif isinstance(tree, list):
        for item in tree:
            yield from _leaves(item)
    elif tree is not None:
        yield tree


def _rebuilt(like: Any, leaves: Iterator[Any]) -> Any:
    if is_dataclass(like) and not isinstance(like, type):
        parts = {field.name: _rebuilt(getattr(like, field.name), leaves) for field in fields(like)}
        return replace(like, **parts)
    if isinstance(like, list):
        return [_rebuilt(item, leaves) for item in like]
    return None if like is None else next(leaves)
