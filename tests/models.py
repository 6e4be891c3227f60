"""Small scenes, built without Blender."""

from dataclasses import replace
from math import radians
from pathlib import Path

import numpy as np

from dppt.dppt_addon.model.analyzer import analyzed
from dppt.dppt_addon.model.scene import Camera, Filter, Lamp, Material, Mesh, Sheet, Texture, World
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.tracing.images import Frame, Imager
from dppt.dppt_addon.tracing.stage import Stage
from dppt.dppt_addon.tracing.views import group


def pose(origin, target=(0, 0, 0), up=(0, 1, 0)):
    """Pointing down -Z at the target."""
    back = np.subtract(origin, target) / np.linalg.norm(np.subtract(origin, target))
    right = np.cross(up, back) / np.linalg.norm(np.cross(up, back))
    return np.vstack([np.column_stack([right, np.cross(back, right), back, origin]), [0, 0, 0, 1]])


def linear(degrees, **more):
    return Filter("LINEAR", radians(degrees), **more)


def material(name="Target", **inputs):
    def texture(value):
        if np.ndim(value) == 3:
            return Texture(np.asarray(value, np.float32))
        return Texture.constant(*np.atleast_1d(value))

    for color in {"albedo", "emission"} & set(inputs):
        inputs[color] = [inputs[color]] * 3 if np.isscalar(inputs[color]) else inputs[color]
    return Material(name, **{key: texture(value) for key, value in inputs.items()})


def _grid(name, positions, normals, tangents, index):
    rows, columns = positions.shape[:2]
    number = np.arange(rows * columns).reshape(rows, columns)
    a, b, c, d = number[:-1, :-1], number[:-1, 1:], number[1:, 1:], number[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    uvs = np.dstack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)))
    tangents = np.dstack([np.broadcast_to(tangents, positions.shape), np.ones((rows, columns))])

    def corners(values):
        return np.float32(values).reshape(rows * columns, -1)[triangles]

    return Mesh(
        name,
        np.float32(positions).reshape(-1, 3),
        np.uint32(triangles),
        corners(np.broadcast_to(normals, positions.shape)),
        corners(tangents),
        corners(uvs),
        np.full(len(triangles), index, np.uint32),
    )


def square(at=None, half=1.0, index=0):
    """In the XY plane of a pose, facing its +Z."""
    at = np.eye(4) if at is None else at
    x, y = np.meshgrid([-half, half], [-half, half])
    positions = x[..., None] * at[:3, 0] + y[..., None] * at[:3, 1] + at[:3, 3]
    return _grid("Square", positions, at[:3, 2], at[:3, 0], index)


def ball(radius=1.0, centre=(0, 0, 0), index=0):
    turn, rise = np.meshgrid(np.linspace(0, 2 * np.pi, 129), np.linspace(-1, 1, 65) * np.pi / 2)
    out = np.dstack([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
    east = np.dstack([-np.sin(turn), np.cos(turn), 0 * turn])
    return _grid("Ball", out * radius + centre, out, east, index)


def sheet(optic, at, half=1.0):
    mesh = square(at, half)
    return Sheet("Sheet", mesh.vertices, mesh.triangles, at, optic)


def uniform(radiance):
    return World(np.full((1, 1, 3), radiance, np.float32))


def camera(at, span=0.6, **more):
    return Camera("Camera", at, span, (32, 32), **more)


def point_lamp(at, intensity=1.0, **more):
    return Lamp("Lamp", "POINT", at, (4 * np.pi * intensity,) * 3, **more)


def shot(eye, lamps=(), analyzer=None, photo=Path("photo.exr")):
    return Shot(photo, eye if analyzer is None else replace(eye, filter=analyzer), tuple(lamps))


def traced(scene, one, size=(8, 8), paths=16, depth=8, seed=0):
    """The Stokes image, always with four components, and the photo."""
    views = group([one], [size])
    imager, frame = Imager(Stage.build(scene, views, depth), None, seed), Frame(0, views[0])
    stokes = imager.stokes(frame, paths)
    photo = analyzed(frame.analyzer(one), stokes)
    return np.concatenate([stokes, np.zeros((4 - len(stokes), *stokes.shape[1:]))]), photo


def blocks(image, side):
    """Means over squares, of the two axes before the colours."""
    *leading, height, width, colors = image.shape
    shape = (*leading, height // side, side, width // side, side, colors)
    return image.reshape(shape).mean(axis=(-2, -4))
