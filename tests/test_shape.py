"""The gradient by vertex positions against finite differences, and recovering a shape."""

from dataclasses import replace

import numpy as np
import pytest
import sets
from models import camera, linear, material, point_lamp, pose, shot, square, traced, uniform
from paper_recovery import normal_error
from solids import icosphere, solid

from dppt.dppt_addon.inverse import proxy
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Lamp, Lens, Scene
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.tracing.deformable import DeformableMesh
from dppt.dppt_addon.tracing.images import Frame
from dppt.dppt_addon.tracing.shape_integrator import ShapeIntegrator
from dppt.dppt_addon.tracing.views import group

SIDE, (POINTS, FACES) = 32, icosphere(3)
BALL, FLOOR = solid(0.6 * POINTS + (0, 0, 0.9), FACES), square(half=4, index=1)
MATERIALS = material(albedo=(0.7, 0.4, 0.2), roughness=0.5), material("Floor", albedo=0.6)
EYE = camera(pose((0.5, -4, 2.5), (0, 0, 0.5), up=(0, 0, 1)), 0.7)
ON_THE_FLOOR = camera(pose((2.5, -1, 0.8), (1.2, 0.2, 0), up=(0, 0, 1)), 0.5)
LAMP = pose((-2, -1, 4), up=(0, 0, 1))
FLASH, SUN = point_lamp(LAMP, 30, filter=linear(20)), Lamp("Sun", "SUN", LAMP, (3, 3, 3))
PANEL = Lamp("Panel", "RECTANGLE", LAMP, (100, 100, 100), (0.5, 0.5))
CASES = {
    "outline and shading": ((BALL,), shot(EYE, [FLASH]), 0, 2),
    "through a lens": ((BALL,), shot(replace(EYE, lens=Lens((-0.5, 0, 0, 0))), [FLASH]), 0.2, 2),
    "orthographic": ((BALL,), shot(replace(EYE, orthographic=True, span=2), [SUN]), 0, 2),
    "a point's shadow": ((BALL, FLOOR), shot(ON_THE_FLOOR, [FLASH]), 0, 2),
    "a sun's shadow": ((BALL, FLOOR), shot(ON_THE_FLOOR, [SUN]), 0, 2),
    "a panel's shadow": ((BALL, FLOOR), shot(ON_THE_FLOOR, [PANEL]), 0, 2),
    "hiding the sky": ((BALL, FLOOR), shot(ON_THE_FLOOR), 1, 2),
    "bounced light": ((BALL, FLOOR), shot(ON_THE_FLOOR), 1, 3),
    "everything": ((BALL, FLOOR), shot(EYE, [FLASH]), 0.3, 2),
    "everything, after bounces": ((BALL, FLOOR), shot(EYE, [FLASH]), 0.3, 4),
    "a shadow's bounced light": ((BALL, FLOOR), shot(ON_THE_FLOOR, [FLASH]), 0, 4),
    "the sky's bounced light": ((BALL, FLOOR), shot(ON_THE_FLOOR), 1, 4),
}


@pytest.mark.parametrize("name", CASES)
def test_the_shapes_gradient_agrees_with_finite_differences(name):
    meshes, one, sky, depth = CASES[name]
    job = Job(Scene(meshes, MATERIALS, world=uniform(sky)), (one,), Settings(depth=depth))
    views, deformable = group(job.shots, [(SIDE, SIDE)]), DeformableMesh(meshes, [0])
    integrator, frame = ShapeIntegrator(job, views, deformable), Frame(0, views[0])
    ramp = np.linspace(0.3, 1.7, SIDE)[:, None] * np.linspace(1.5, 0.5, SIDE)
    adjoint = np.float32(np.multiply.outer((1, 2, -1), ramp[..., None] * (1, 0.7, 1.2)))
    by_coverage = np.float32(0.1 * ramp.T)
    repeats = range(24 if one.lamps else 48)  # Under the sky alone, one gradient is 7% noise.
    gradient = np.mean([integrator.gradient(frame, adjoint, by_coverage, 128) for _ in repeats], 0)

    x, y, z = (deformable.start - (0, 0, 0.9)).T
    motion, losses = np.stack([x + 0.3 + z * z, y + 0.5 * x, 0.5 * z - 0.2], 1), []
    for sign in (1, -1):
        integrator.move(deformable.start + sign * 0.01 * motion)
        moved = replace(job.scene, meshes=deformable.moved(integrator.positions))
        light = traced(moved, one, (SIDE, SIDE), 4096 * max(depth - 1, 1), depth)[0][:3]
        losses.append(
            (adjoint * light).sum() + (by_coverage * integrator.coverage(frame, 256)).sum()
        )
    expected = (losses[0] - losses[1]) / 0.02
    terms = (gradient * motion).sum(axis=1)
    print(f"{name}: {terms.sum():.1f} against {expected:.1f}, of {np.abs(terms).sum():.0f}")
    # Where the vertices' terms nearly cancel, their noise does not.
    assert terms.sum() == pytest.approx(expected, rel=0.03, abs=0.01 * np.abs(terms).sum())


def test_a_scan_follows_its_proxy_smoothly_and_keeps_its_detail(monkeypatch):
    monkeypatch.setattr(proxy, "MOST_TRIANGLES", 2000)
    points, faces = icosphere(5)
    points = (
        points * (1, 1, 0.02) * (1 + 0.002 * np.sin(90 * points[:, :1]))
    )  # Thinner than a cell.
    stand_in = proxy.Proxy([FLOOR, solid(points, faces)], [1])
    floor, coarse = stand_in.meshes
    assert 1000 < len(coarse.triangles) < 4000
    assert np.ptp(coarse.vertices[:, 2]) > 0.035

    def bent(at):
        return at + 0.1 * np.sin(2 * at[:, [1, 0, 0]])

    same, scan = stand_in.followed([floor, replace(coarse, vertices=bent(coarse.vertices))])
    assert same is FLOOR
    assert np.abs(scan.vertices - bent(points)).mean() < 0.002


@pytest.mark.parametrize(
    ("level", "degrees"), [(4, 2.5), pytest.param(6, 3.5, marks=pytest.mark.slow)]
)
def test_a_pear_gets_no_spike_where_the_spheres_highlight_was(
    tmp_path, monkeypatch, level, degrees
):
    """The finer mesh is fitted by way of a proxy."""
    monkeypatch.setattr(proxy, "MOST_TRIANGLES", 6000)
    points, faces = icosphere(level)
    z, eye = points[:, 2:], camera(pose((0, -5, 0), up=(0, 0, 1)), 0.55)
    pear = solid(points * (0.85 + 0.22 * z * z - 0.25 * np.sin(2 * z) * (1 - z * z)), faces)
    lamp = point_lamp(pose((1.5, -4.5, 1.5), up=(0, 0, 1)), 40, filter=linear(0))
    scene = Scene((pear,), (material(albedo=0.4, roughness=0.45),), world=uniform(0.1))
    shots = [shot(eye, [lamp], linear(angle)) for angle in (0, 90)]
    shots = sets.photographed(scene, shots, tmp_path, 96, 64)
    scene = replace(scene, meshes=(solid(0.9 * points, faces),))
    result = sets.recovered(Job(scene, shots, Settings(solve=("shape",), depth=3)))
    assert (
        normal_error(solid(0.9 * points + result.shapes["Solid"], faces), pear, eye.pose) < degrees
    )
