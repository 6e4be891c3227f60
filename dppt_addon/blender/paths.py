"""Paths in a .blend file, which are kept relative to it wherever it is saved."""

import os
from collections.abc import Iterator
from pathlib import Path

import bpy

_before_saving: list[Path] = []


def absolute(stored: str, folder: Path | None = None) -> Path:
    return Path(
        os.path.abspath(
            bpy.path.abspath(bpy.path.native_pathsep(stored), start=folder and str(folder))
        )
    )


def stored_path(path: Path, blend_file: str | None = None) -> str:
    """Relative, if the file has been saved and is on the same drive."""
    blend_file = bpy.data.filepath if blend_file is None else blend_file
    if not blend_file or path.anchor != Path(blend_file).absolute().anchor:
        return str(path)
    return "//" + Path(os.path.relpath(path, Path(blend_file).parent)).as_posix()


def before_saving(blend_file: str, *_: object) -> None:
    """Blender remaps its own paths for Save As, but not an add-on's."""
    folder = Path(bpy.data.filepath or blend_file).parent
    _before_saving[:] = (absolute(getattr(owner, name), folder) for owner, name in _places())
    _store(blend_file)


def after_saving(*_: object) -> None:
    """After saving a copy, or failing to save, the open file is still where it was."""
    _store(bpy.data.filepath)


def _store(blend_file: str) -> None:
    for (owner, name), path in zip(_places(), _before_saving, strict=True):
        if getattr(owner, name) != (stored := stored_path(path, blend_file)):
            setattr(owner, name, stored)


def _places() -> Iterator[tuple[bpy.types.PropertyGroup, str]]:
    for scene in (scene for scene in bpy.data.scenes if scene.is_editable):
        shots = ((shot, name) for shot in scene.dppt.shots for name in ("photo", "mask"))
        yield from (place for place in ((scene.dppt, "report"), *shots) if getattr(*place))
