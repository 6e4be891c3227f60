"""From rows of a shot list to shots: which camera, which lights, and their filters."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from .errors import InputError, refuse, suggestion
from .scene import Camera, Filter, FilterKind, Lamp, Scene
from .shot_list import Row
from .shots import Shot

Named = TypeVar("Named", Camera, Lamp)
_KINDS: dict[str, FilterKind] = {"none": "NONE", "left": "CIRCULAR_LEFT", "right": "CIRCULAR_RIGHT"}


def set_up(rows: Sequence[Row], scene: Scene) -> tuple[Shot, ...]:
    named = {row.light for row in rows}
    always_on = tuple(lamp for lamp in scene.lamps if lamp.name not in named and not lamp.hidden)
    shots, problems = [], []
    for row in rows:
        try:
            shots.append(_shot(row, scene, always_on))
        except InputError as error:
            problems.append(f"{row.origin} {error}")
    refuse(problems)
    return tuple(shots)


def _shot(row: Row, scene: Scene, always_on: tuple[Lamp, ...]) -> Shot:
    camera, lamps = _camera(row, scene.cameras), always_on
    if row.light:
        lamp = _find("light", row.light, scene.lamps)
        if lamp.camera:
            mount = _find("camera", lamp.camera, scene.cameras).pose
            lamp = replace(lamp, pose=camera.pose @ np.linalg.inv(mount) @ lamp.pose)
        polarizer = _filter(row.light_polarizer, lamp.filter, "light polarizer", ())
        lamps = (replace(lamp, filter=polarizer), *always_on)
    elif row.light_polarizer.casefold() not in ("", "none"):
        raise InputError("gives a light polarizer but no light. Name the light that carries it.")

    if row.analyzer.casefold() in ("cross", "parallel"):
        analyzer = _against(lamps[:1] if row.light else lamps, camera, row.analyzer.casefold())
    else:
        analyzer = _filter(row.analyzer, camera.filter, "analyzer", ("cross", "parallel"))
    exposure = _number(row.exposure or "0")
    if exposure is None or abs(exposure) > 40:
        raise InputError(f'has the exposure "{row.exposure}". Give it in stops, such as -1.5.')
    return Shot(row.photo, replace(camera, filter=analyzer), lamps, row.mask, exposure)


def _camera(row: Row, cameras: Sequence[Camera]) -> Camera:
    if row.camera:
        return _find("camera", row.camera, cameras)
    names = (row.photo.stem.casefold(), row.photo.name.casefold())
    found = [camera for camera in cameras if camera.name.casefold() in names] or cameras
    if len(found) != 1:
        raise InputError(
            f'names no camera, and none is called "{row.photo.stem}". '
            + suggestion(row.photo.stem, (camera.name for camera in cameras))
        )
    return found[0]


def _find(kind: str, name: str, objects: Sequence[Named]) -> Named:
    for candidate in objects:
        if candidate.name == name:
            return candidate
    hint = suggestion(name, (candidate.name for candidate in objects))
    raise InputError(f'names the {kind} "{name}", which the scene does not have. {hint}')


def _filter(cell: str, own: Filter, role: str, other_words: tuple[str, ...]) -> Filter:
    """The carrier's own filter, with its kind and angle as the cell has them."""
    if not cell:
        return own
    if cell.casefold() in _KINDS:
        return replace(own, kind=_KINDS[cell.casefold()])
    degrees = _number(cell.removesuffix("°"))
    if degrees is None:
        words = ", ".join((*other_words, *_KINDS))
        raise InputError(f'has the {role} "{cell}". Give degrees, or one of: {words}.')
    return replace(own, kind="LINEAR", angle=math.radians(degrees))


def _against(lamps: Sequence[Lamp], camera: Camera, relation: str) -> Filter:
    """The analyzer that blocks ("cross") or passes ("parallel") the lamps' highlights."""
    polarized = [lamp for lamp in lamps if lamp.filter.kind not in ("NONE", "RETARDER")]
    if not polarized:
        raise InputError(
            f'has the analyzer "{relation}", but its light has no polarizer. '
            "Name the light and give its polarizer's angle, or give the analyzer in degrees."
        )
    first, *others = (_relative(lamp, camera, relation == "cross") for lamp in polarized)
    if any(f.kind != first.kind or abs(math.sin(f.angle - first.angle)) > 0.02 for f in others):
        raise InputError(
            f'has the analyzer "{relation}", but the lights\' polarizers differ. '
            "Give the analyzer in degrees."
        )
    return first


def _relative(lamp: Lamp, camera: Camera, crossed: bool) -> Filter:
    if lamp.filter.kind != "LINEAR":
        # A reflection reverses handedness, so the same kind blocks it.
        left = (lamp.filter.kind == "CIRCULAR_LEFT") == crossed
        return replace(camera.filter, kind="CIRCULAR_LEFT" if left else "CIRCULAR_RIGHT")
    axis = lamp.pose[:3, :2] @ (math.cos(lamp.filter.angle), math.sin(lamp.filter.angle))
    x, y = axis @ camera.pose[:3, :2]
    if math.hypot(x, y) < 0.05:
        raise InputError(
            f'looks along the axis of the polarizer on "{lamp.name}", so no angle is '
            "crossed or parallel to it. Give the analyzer in degrees."
        )
    return replace(camera.filter, kind="LINEAR", angle=math.atan2(y, x) + crossed * math.pi / 2)


def _number(cell: str) -> float | None:
    try:
        value = float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return None
    return value if math.isfinite(value) else None
