"""A record for each vertex of a path, in the memory of the thread that traces it."""

from collections.abc import Callable, Iterator
from dataclasses import fields, is_dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

import drjit as dr
import mitsuba as mi

Record = TypeVar("Record")


class Cache(Generic[Record]):
    """`dr.alloc_local` for nested dataclasses and lists, without the cost of clearing it first.

    Fields that are never read back take no memory: Dr.Jit compiles only what is used.
    """

    DRJIT_STRUCT: ClassVar = {"slots": list, "layout": object}

    def __init__(self, like: Record | None = None, size: int = 0) -> None:
        self.layout = _Layout(like, size)
        self.slots = [dr.alloc_local(type(_stored(leaf)), size) for leaf in _leaves(like)]

    @property
    def size(self) -> int:
        return self.layout.size

    def write(self, index: mi.UInt32, record: Record, active: mi.Bool = True) -> None:
        for slot, leaf in zip(self.slots, _leaves(record), strict=True):
            slot.write(_stored(leaf), index, active)

    def read(self, index: mi.UInt32, active: mi.Bool = True) -> Record:
        like, found = self.layout.like, (slot.read(index, active) for slot in self.slots)
        pairs = zip(_leaves(like), found, strict=True)
        record: Record = _rebuilt(like, (x != 0 if dr.is_mask_v(own) else x for own, x in pairs))
        return record


class _Layout:
    """No dataclass, so that a loop passes it on without looking inside."""

    def __init__(self, like: Any, size: int) -> None:
        self.like, self.size = like, size


def _stored(leaf: Any) -> Any:
    """Dr.Jit 1.5 writes invalid code for local arrays of booleans."""
    return mi.UInt32(leaf) if dr.is_mask_v(leaf) else leaf


def mapped(function: Callable[[Any], Any], record: Record) -> Record:
    """With `function` applied to each array."""
    found: Record = _rebuilt(record, map(function, _leaves(record)))
    return found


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
