"""Small simulated captures, and solving them."""

import math
from dataclasses import replace

import numpy as np
import sets
from models import camera, linear, material, point_lamp, pose, shot, square, traced

from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Scene
from dppt.dppt_addon.model.settings import MAPS, Settings
from dppt.dppt_addon.photos.files import write_image

SIZE, PIXELS = 16, 48
_V, _U = (np.mgrid[:SIZE, :SIZE, :1][:2] + 0.5) / SIZE * 2 * np.pi
_NORMAL = np.dstack([0.15 * np.sin(_U), 0.15 * np.sin(2 * _V), 1 + 0 * _U])
TRUTH = {
    "albedo": 0.45 + 0.3 * np.sin(_U + _V + [0, 2, 4]) * np.sign(np.sin(_V)),
    "roughness": 0.35 + 0.08 * np.cos(_U),
    "normal": _NORMAL / np.linalg.norm(_NORMAL, axis=2, keepdims=True) / 2 + 0.5,
}
TOP = camera(pose((0, 0, 5)), 0.41)
TILE = Scene((square(),), (material(**TRUTH),))


def under_lamps(analyzers=(0, 90)):
    places = [(2.2 * math.cos(k), 2.2 * math.sin(k), 3.5) for k in np.arange(5) * 1.257]
    lamps = [point_lamp(pose(at), 60, filter=linear(0)) for at in [*places, (0.2, 0.1, 4)]]
    return [shot(TOP, [lamp], linear(angle)) for lamp in lamps for angle in analyzers]


def capture(folder, scene, shots, spoil=lambda pixels, index: pixels, suffix="exr", paths=64):
    shots = [replace(one, photo=folder / f"{k}.{suffix}") for k, one in enumerate(shots)]
    for index, one in enumerate(shots):
        pixels = traced(scene, one, (PIXELS, PIXELS), paths, depth=16, seed=index + 1)[1]
        write_image(one.photo, spoil(np.float32(pixels), index))
    return tuple(shots)


def from_grey(scene, names=("Target",)):
    materials = (material(m.name, albedo=0.5) if m.name in names else m for m in scene.materials)
    return replace(scene, materials=tuple(materials))


def solved(scene, shots, deadline=math.inf, **settings):
    job = Job(scene, shots, Settings(**{"size": SIZE, "solve": MAPS, **settings}))
    return sets.recovered(job, deadline)


def errors(maps):
    return [np.abs(maps[name] - TRUTH[name]).mean() for name in MAPS]


def assert_recovered(maps, slack=1):
    assert np.less(errors(maps), slack * np.array([0.004, 0.006, 0.002])).all(), errors(maps)
