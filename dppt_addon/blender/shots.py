"""The shots that are stored in a scene."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import bpy

from ..model import matching
from ..model.shot_list import COLUMNS, Row
from .paths import absolute, stored_path


def row_of(shot: bpy.types.PropertyGroup, index: int) -> Row:
    cells = {name: getattr(shot, name) for name in COLUMNS}
    cells |= {name: cells[name].strip() for name in ("analyzer", "light_polarizer", "exposure")}
    cells["photo"] = absolute(cells["photo"])
    cells["mask"] = absolute(cells["mask"]) if cells["mask"] else None
    return Row(f"Shot {index + 1}", **cells)


def rows_of(scene: bpy.types.Scene) -> list[Row]:
    """All of them. One that is left out still keeps its light off in the others."""
    return [
        replace(row_of(shot, index), used=shot.use) for index, shot in enumerate(scene.dppt.shots)
    ]


def add_rows(scene: bpy.types.Scene, rows: Iterable[Row]) -> None:
    for row in rows:
        shot = scene.dppt.shots.add()
        shot.name = row.photo.name
        for name in COLUMNS:
            value = getattr(row, name) or ""
            setattr(shot, name, stored_path(value) if isinstance(value, Path) else value)


def store_rows(scene: bpy.types.Scene, rows: Iterable[Row]) -> None:
    scene.dppt.shots.clear()
    scene.dppt.active_shot = 0
    add_rows(scene, rows)


def read_shots(scene: bpy.types.Scene, path: Path) -> list[Row]:
    """From a shot list or a folder."""
    return matching.read_shots(path, *_rig(scene))


def match_photos(scene: bpy.types.Scene, files: Iterable[Path]) -> list[Row]:
    return matching.match(files, *_rig(scene))


def _rig(scene: bpy.types.Scene) -> tuple[list[str], str]:
    """The cameras, and the on-camera flash if there is just one."""
    lights = [obj for obj in scene.objects if obj.type == "LIGHT" and not obj.hide_render]
    flashes = [obj.name for obj in lights if obj.parent and obj.parent.type == "CAMERA"]
    cameras = [obj.name for obj in scene.objects if obj.type == "CAMERA"]
    return cameras, flashes[0] if len(flashes) == 1 else ""
