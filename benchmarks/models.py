"""Small scenes, built without Blender, for the benchmarks and the tests."""

from collections.abc import Sequence
from dataclasses import replace
from math import radians
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dppt.dppt_addon.model.scene import (
    Array,
    Camera,
    Filter,
    Lamp,
    Material,
    Mesh,
    Scene,
    Sheet,
    Texture,
    World,
)
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.sensor.analyzer import analyzed
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.images import Frame, Renderer
from dppt.dppt_addon.tracing.views import group


def pose(origin: ArrayLike, target: ArrayLike = (0, 0, 0), up: ArrayLike = (0, 1, 0)) -> Array:
    """Pointing down -Z at the target."""
    back = np.subtract(origin, target) / np.linalg.norm(np.subtract(origin, target))
    right = np.cross(np.asarray(up), back) / np.linalg.norm(np.cross(np.asarray(up), back))
    return np.vstack([np.column_stack([right, np.cross(back, right), back, origin]), [0, 0, 0, 1]])


def linear(degrees: float, **more: Any) -> Filter:
    return Filter("LINEAR", radians(degrees), **more)


def material(name: str = "Target", /, **inputs: Any) -> Material:
    def texture(value: Any) -> Any:
        if np.ndim(value) == 3:
            return Texture(np.asarray(value, np.float32))
        return Texture.constant(*np.atleast_1d(value))

    for color in {"albedo", "emission"} & set(inputs):
        inputs[color] = [inputs[color]] * 3 if np.isscalar(inputs[color]) else inputs[color]
    return Material(name, **{key: texture(value) for key, value in inputs.items()})


def grid(name: str, positions: Array, normals: Array, tangents: Array, index: int) -> Mesh:
    """From rows and columns of points, which the UVs follow."""
    rows, columns = positions.shape[:2]
    number = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    uvs = np.dstack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)))
    tangents = np.dstack([np.broadcast_to(tangents, positions.shape), np.ones((rows, columns))])

    def corners(values: Array) -> Array:
        return np.asarray(values.reshape(rows * columns, -1)[triangles], np.float32)

    return Mesh(
        name,
        positions.astype(np.float32).reshape(-1, 3),
        triangles.astype(np.uint32),
        corners(np.broadcast_to(normals, positions.shape)),
        corners(tangents),
        corners(uvs),
        np.full(len(triangles), index, np.uint32),
    )


def square(
    at: Array | None = None, half: float | tuple[float, float] = 1.0, index: int = 0
) -> Mesh:
    """In the XY plane of a pose, facing its +Z."""
    at = np.eye(4) if at is None else at
    x, y = np.meshgrid(*np.outer(np.broadcast_to(half, 2), (-1, 1)))
    positions = x[..., None] * at[:3, 0] + y[..., None] * at[:3, 1] + at[:3, 3]
    return grid("Square", positions, at[:3, 2], at[:3, 0], index)


def ball(
    radius: float = 1.0, centre: ArrayLike = (0, 0, 0), index: int = 0, rings: int = 64
) -> Mesh:
    turn, rise = np.meshgrid(
        np.linspace(0, 2 * np.pi, 2 * rings + 1), np.linspace(-1, 1, rings + 1) * np.pi / 2
    )
    out = np.dstack([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
    east = np.dstack([-np.sin(turn), np.cos(turn), 0 * turn])
    return grid("Ball", out * radius + centre, out, east, index)


def sheet(optic: Filter, at: Array, half: float = 1.0) -> Sheet:
    mesh = square(at, half)
    return Sheet("Sheet", mesh.vertices, mesh.triangles, at, optic)


def uniform(radiance: float) -> World:
    return World(np.full((1, 1, 3), radiance, np.float32))


def camera(at: Array, span: float = 0.6, **more: Any) -> Camera:
    return Camera("Camera", at, span, (32, 32), **more)


def point_lamp(at: Array, intensity: float = 1.0, **more: Any) -> Lamp:
    watts = 4 * np.pi * intensity
    return Lamp("Lamp", "POINT", at, (watts, watts, watts), **more)


def shot(
    eye: Camera,
    lamps: Sequence[Lamp] = (),
    analyzer: Filter | None = None,
    photo: Path = Path("photo.exr"),
) -> Shot:
    return Shot(photo, eye if analyzer is None else replace(eye, filter=analyzer), tuple(lamps))


def traced(
    scene: Scene,
    one: Shot,
    size: tuple[int, int] = (8, 8),
    paths: int = 16,
    depth: int = 8,
    seed: int = 0,
) -> tuple[Array, Array]:
    """The Stokes image, always with four components, and the photo."""
    views = group([one], [size])
    renderer, frame = (
        Renderer(DeviceScene.build(scene, views, depth), None, seed),
        Frame(0, views[0]),
    )
    stokes = renderer.stokes(frame, paths)
    photo = analyzed(frame.analyzer(one), stokes)
    return np.concatenate([stokes, np.zeros((4 - len(stokes), *stokes.shape[1:]))]), photo


def blocks(image: Array, side: int) -> Array:
    """Means over squares, of the two axes before the colours."""
    *leading, height, width, colors = image.shape
    shape = (*leading, height // side, side, width // side, side, colors)
    return np.asarray(image.reshape(shape).mean(axis=(-2, -4)))
