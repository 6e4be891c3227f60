"""Scenes of the kinds that the paper uses. The material to recover is always the first, Target."""

import math
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from models import (
    ball,
    camera,
    grid,
    linear,
    material,
    point_lamp,
    pose,
    sheet,
    shot,
    square,
    uniform,
)

from dppt.dppt_addon.common.deadline import Deadline
from dppt.dppt_addon.inverse.schedule import recover
from dppt.dppt_addon.jobs.journal import Journal
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.result import Listener, Result
from dppt.dppt_addon.model.scene import Array, Lamp, Mesh, Scene
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import write_image
from dppt.dppt_addon.sensor.analyzer import analyzed
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.images import Frame, Renderer
from dppt.dppt_addon.tracing.views import group

UP = (0, 0, 1)
NOISE = 0.01
"""Of a pixel as bright as the mean. It grows with the root of the brightness."""
Set = tuple[Scene, list[Shot]]


def patterns(size: int, seed: int = 0) -> dict[str, Array]:
    """Chipped paint, with detail at every scale."""
    random = np.random.default_rng(seed)

    def fractal(power: float) -> Array:
        frequency = np.hypot(*np.meshgrid(*[np.fft.fftfreq(size)] * 2)).clip(1 / size)
        field = np.fft.ifft2(np.fft.fft2(random.normal(size=(size, size))) / frequency**power).real
        return np.asarray((field - field.mean()) / field.std())[..., None]

    chipped, light = fractal(2) > 0.4, fractal(2.2) > 0
    paint = np.where(light, (0.6, 0.62, 0.5), (0.1, 0.25, 0.4))
    slopes = np.dstack(np.gradient(fractal(2.2)[..., 0]))
    normal = np.dstack([slopes * 0.13 / slopes.std(), np.ones((size, size))])
    return {
        "albedo": (np.where(chipped, (0.35, 0.2, 0.1), paint) * np.exp(0.15 * fractal(1.5))).clip(
            0, 0.9
        ),
        "roughness": (np.where(chipped, 0.6, 0.35) + 0.06 * fractal(1.8)).clip(0.15, 1),
        "normal": normal / np.linalg.norm(normal, axis=2, keepdims=True) / 2 + 0.5,
    }


def box(half: tuple[float, float, float]) -> list[Mesh]:
    """The floor, at z = 0, has the first material, and the other sides the second."""
    sides: list[Mesh] = []
    for axis, sign in ((2, -1), (2, 1), (0, -1), (0, 1), (1, -1), (1, 1)):
        centre, up = np.array([0, 0, half[2]]), (0, 1, 0) if axis == 2 else UP
        at = pose(centre + sign * half[axis] * np.eye(3)[axis], centre, up) @ np.diag(
            [-1, 1, -1, 1]
        )
        extent = np.abs(at[:3, :2].T) @ half
        sides.append(square(at, (extent[0], extent[1]), int(bool(sides))))
    return sides


def living_room(size: int) -> Set:
    """The lamp lights a wall, and only bounced light reaches the floor."""
    materials = (
        material(albedo=patterns(size)["albedo"], roughness=0.3),
        material("Wall", albedo=0.7),
    )
    lamp = Lamp(
        "Lamp",
        "SPOT",
        pose((0, 0, 1.2), (1, 0.3, 1.7)),
        (300, 300, 300),
        cone=1.2,
        filter=linear(0),
    )
    eyes = [camera(pose(at, up=UP), 1.3) for at in ((0.3, -0.95, 1.5), (-0.9, 0.4, 1.6))]
    return Scene(tuple(box((1, 1, 1))), materials), [
        shot(e, [lamp], linear(a)) for e in eyes for a in (0, 90)
    ]


def metal_vase(size: int) -> Set:
    turn, height = np.meshgrid(np.linspace(0, 2 * np.pi, 65), np.linspace(0, 1.6, 33))
    radius, slope = 0.45 + 0.2 * np.sin(3.5 * height), 0.7 * np.cos(3.5 * height)
    out = np.dstack([np.cos(turn), np.sin(turn), -slope]) / np.hypot(1, slope)[..., None]
    positions = np.dstack([radius * np.cos(turn), radius * np.sin(turn), height])
    vase = grid("Vase", positions, out, np.dstack([-np.sin(turn), np.cos(turn), 0 * turn]), 0)
    metal = material(albedo=0.9, metallic=1, roughness=0.35, normal=patterns(size)["normal"])
    scene = Scene(
        (vase, square(half=4, index=1)), (metal, material("Table", albedo=0.5)), world=uniform(0.2)
    )
    lamp = point_lamp(pose((2, -2, 3), up=UP), 20, filter=linear(20))
    return scene, [shot(camera(pose((0, -4, 2), (0, 0, 0.8), UP), 0.55), [lamp], linear(60))]


def clock(size: int) -> Set:
    """A dial that leans on a wall, behind a polarizing cover."""
    at = pose((0, 0.6, 0.6), (0, 2, 0.2), UP)
    dial = material(albedo=0.4, roughness=patterns(size)["roughness"])
    sides = [replace(side, materials=side.materials * 0 + 1) for side in box((1, 1, 1))]
    cover = sheet(linear(30), at @ pose((0, 0, 0.05), (0, 0, -1)), 0.5)
    scene = Scene((square(at, 0.5), *sides), (dial, material("Wall", albedo=0.6)), (cover,))
    eye = camera(pose((0.2, -0.9, 0.9), (0, 0.6, 0.6), UP), 0.9)
    return scene, [shot(eye, [point_lamp(pose((-0.4, -0.5, 1.4), up=UP), 3)], linear(70))]


def cornell_box(size: int) -> Set:
    """With a polarizer under the lamp."""
    materials = (
        material(**patterns(size)),
        material("Wall", albedo=0.7),
        material("Ball", albedo=0.3, roughness=0.3),
    )
    under = pose((0, 0, 1.7), up=(0, 1, 0))
    scene = Scene(
        (*box((1, 1, 1)), ball(0.35, (0.35, 0.3, 0.35), 2)),
        materials,
        (sheet(linear(30), under, 0.9),),
    )
    lamp = Lamp("Lamp", "RECTANGLE", pose((0, 0, 1.9)), (30, 30, 30), (0.2, 0.2))
    eyes = [
        camera(pose(at, (0, 0, 0.2), UP), 1.3)
        for at in ((0, -0.95, 1.2), (-0.95, 0.2, 1.3), (0.7, 0.9, 1.4))
    ]
    return scene, [shot(eye, [lamp], linear(angle)) for eye in eyes for angle in (0, 60, 120)]


def hall(size: int) -> Set:
    """Closed, with 85 polarizers that turn a quarter, in a stack across part of it."""
    stack = [
        sheet(linear(90 * k / 84), pose((0, 0.5 + k / 100, 0.9), (0, 9, 0.9), UP), 0.7)
        for k in range(85)
    ]
    materials = (
        material(albedo=patterns(size)["albedo"]),
        material("Wall", albedo=0.85, roughness=0.3),
    )
    eye = camera(pose((0.3, -2.8, 1.3), (0, 1, 0.6), UP), 1.0)
    lamps = [point_lamp(pose((0, 2.5, 1.7), up=UP), 5)]
    return Scene(tuple(box((1.5, 3, 1))), materials, tuple(stack)), [shot(eye, lamps, linear(45))]


def kitchen(size: int) -> Set:
    """A glossy worktop that mirrors a window, from a rolled camera."""
    scene = Scene(
        (square(half=2),), (material(**patterns(size) | {"roughness": 0.2}),), world=uniform(0.1)
    )
    window = Lamp("Window", "RECTANGLE", pose((1, 3, 2), up=UP), (150, 150, 150), (1, 0.7))
    return scene, [shot(camera(pose((-0.5, -3, 2), up=(0.35, 0, 1)), 0.5), [window])]


def veach_plates(size: int) -> Set:
    """Four plates of rising roughness, which share a map, under lights of four sizes."""
    eye, plates = camera(pose((0, -6, 3), (0, 0, 0.6), UP), 0.6), []
    for k, centre in enumerate(np.array([(0, 0.55 * k - 0.8, 0.12 * k * k) for k in range(4)])):
        toward = sum(
            v / np.linalg.norm(v) for v in (eye.pose[:3, 3] - centre, (0, 1.5, 4) - centre)
        )
        plate = square(pose(centre, centre - toward, UP), (1.6, 0.25))
        plates.append(
            replace(
                plate,
                uvs=plate.uvs * np.array((1, 0.22), "f4") + np.array((0, 0.015 + k / 4), "f4"),
            )
        )
    roughness = np.repeat([0.15, 0.25, 0.35, 0.5], size // 4)[:, None, None] * np.ones((size, 1))
    lamps = [
        replace(
            point_lamp(pose((x, 1.5, 4), up=UP), 5, half_size=(r, r), filter=linear(0)),
            name=f"Lamp {x}",
        )
        for x, r in ((-1.8, 0.03), (-0.6, 0.1), (0.6, 0.25), (1.8, 0.5))
    ]
    scene = Scene(tuple(plates), (material(albedo=patterns(size)["albedo"], roughness=roughness),))
    return scene, [shot(eye, lamps, linear(angle)) for angle in (0, 90)]


def bust(size: int, views: int = 12) -> Set:
    """A ball, all round with a flash on the camera."""
    shots = []
    for view in range(views):
        z = 1 - (2 * view + 1) / views
        ring = np.sqrt(1 - z * z) * np.array([np.cos(2.4 * view), np.sin(2.4 * view)])
        at = pose(4 * np.append(ring, z), up=UP)
        flash = point_lamp(
            at @ pose((0, 0.2, 0), (0, 0.2, -1)), 20, filter=linear(0), camera="Camera"
        )
        shots += [shot(camera(at, 0.55), [flash], linear(angle)) for angle in (0, 90)]
    return Scene((ball(),), (material(**patterns(size) | {"roughness": 0.4}),)), shots


def recovered(job: Job, deadline: float = math.inf) -> Result:
    with tempfile.TemporaryDirectory() as folder:
        return recover(job, Deadline(deadline), Journal(Path(folder)), Listener())


def photographed(
    scene: Scene, shots: list[Shot], folder: Path, side: int, paths: int
) -> tuple[Shot, ...]:
    """With a sensor's noise, and exposed so that the mean is the same with and without filters."""
    views = group(shots, [(side, side)] * len(shots))
    photos: dict[int, Array] = {}
    renderer = Renderer(DeviceScene.build(scene, views, 16), None, 99)
    for frame in map(Frame, range(len(views)), views):
        stokes = renderer.stokes(frame, paths)
        photos |= {k: analyzed(frame.analyzer(shots[k]), stokes).clip(0) for k in frame.view.shots}
    mean, random = np.mean([p[p > 0].mean() for p in photos.values()]), np.random.default_rng(1)
    for index, photo in photos.items():
        noisy = photo + NOISE * np.sqrt(photo * mean) * random.normal(size=photo.shape)
        write_image(folder / f"{index}.exr", noisy.astype(np.float32))
    return tuple(replace(one, photo=folder / f"{k}.exr") for k, one in enumerate(shots))
