"""Cached suffix replay against conventional automatic differentiation and finite differences."""

import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
from models import camera, linear, material, point_lamp, pose, sheet, shot, square, uniform

from dppt.dppt_addon.model.scene import Filter, Lamp, Scene
from dppt.dppt_addon.model.settings import MAPS
from dppt.dppt_addon.optics.stokes import add, measure, unpolarized
from dppt.dppt_addon.tracing.maps import CHANNELS, Atlas, blank
from dppt.dppt_addon.tracing.materials import as_maps
from dppt.dppt_addon.tracing.paths import scatter_beams, trace
from dppt.dppt_addon.tracing.pixels import Samples, backpropagate, render
from dppt.dppt_addon.tracing.sampling import Sampling
from dppt.dppt_addon.tracing.stage import Stage
from dppt.dppt_addon.tracing.views import Pixels, group

SIDE, DEPTH, ATLAS = 16, 4, Atlas({"Target": 4})
WALL = square(pose((0, 1, 1), (0, 2, 1), up=(0, 0, 1)), index=1)
OBLIQUE = camera(pose((0.5, -2, 2.5), up=(0, 0, 1)), 0.7)


def target(flat=False, **more):
    random = np.random.default_rng(0).random((4, 4, 6))
    tilt = (random[..., 4:] - 0.5) * (0 if flat else 0.2)
    normal = np.dstack([0.5 + tilt, np.ones((4, 4))])
    return material(
        albedo=0.2 + 0.6 * random[..., :3],
        roughness=0.4 + 0.2 * random[..., 3:4],
        normal=normal,
        **more,
    )


def through_a_polarizer_and_a_bounce():
    """The camera sees only a matte wall, lit by the target through a sheet."""
    materials = (target(), material("Wall", albedo=0.8, specular=0))
    between = sheet(linear(25), pose((0, 0.9, 1), (0, 2, 1), up=(0, 0, 1)), 2)
    eye = camera(pose((0, -2, 0.8), (0, 1, 0.8), up=(0, 0, 1)), 0.3)
    spot = Lamp("Spot", "SPOT", pose((0.3, -1, 1.5)), (100, 100, 100), cone=1.0, filter=linear(10))
    return Scene((square(), WALL), materials, (between,)), shot(eye, [spot])


def light_at_the_camera():
    """Straight down onto a flat normal map, where every plane of incidence is degenerate."""
    eye = camera(pose((0, 0, 3)), 0.5)
    lamp = point_lamp(eye.pose, 9, filter=linear(0))
    return Scene((square(),), (target(flat=True),)), shot(eye, [lamp])


def along_the_normal():
    eye = camera(pose((0, 0, 3)), 1.5, orthographic=True)
    sun = Lamp("Sun", "SUN", eye.pose, (2, 2, 2), filter=linear(0))
    return Scene((square(),), (target(flat=True),)), shot(eye, [sun])


def metal_under_wide_lights():
    materials = (target(metallic=0.5), material("Wall", albedo=0.6, roughness=0.4, metallic=1))
    panel = Lamp(
        "Panel",
        "RECTANGLE",
        pose((1, 0, 2)),
        (20, 20, 20),
        (0.5, 0.4),
        filter=Filter("CIRCULAR_LEFT"),
    )
    return Scene((square(), WALL), materials, world=uniform(0.2)), shot(OBLIQUE, [panel])


CASES = [
    through_a_polarizer_and_a_bounce,
    light_at_the_camera,
    along_the_normal,
    metal_under_wide_lights,
]


class Case:
    def __init__(self, build):
        scene, one = build()
        self.stage = Stage.build(scene, group([one], [(SIDE, SIDE)]), DEPTH).recovering(
            scene, ATLAS, MAPS
        )
        self.maps, self.pixels = as_maps(scene.materials, ATLAS), Pixels.grid(0, SIDE, range(SIDE))
        ramp = dr.linspace(mi.Float, 0.5, 1.5, SIDE**2)
        weights = (1, 0.8, -0.5, 0.3)[: self.stage.components]
        self.adjoint = [mi.Color3f(1, 0.7, 1.2) * ramp * weight for weight in weights]

    def replayed(self, sampling):
        gradient = blank(ATLAS.count)
        backpropagate(self.stage, self.maps, self.pixels, sampling, self.adjoint, gradient)
        return np.array(gradient).reshape(ATLAS.count, -1)

    def conventional(self, sampling):
        """One graph over the unrolled path, with every vertex attached to the maps at once."""
        stage, samples = self.stage, Samples.of(self.stage, self.pixels, sampling)
        path = trace(stage, self.maps, samples.sight, samples.random)
        vertices = [path.vertices.read(mi.UInt32(k), k < path.length) for k in range(DEPTH - 1)]
        dr.eval(vertices, path.length)
        maps, light = mi.Float(self.maps), unpolarized(mi.Color3f(0), stage.components)
        dr.enable_grad(maps)
        for k, vertex in reversed(list(enumerate(vertices))):
            exists = k < path.length
            outgoing = dr.select(exists, -vertices[k - 1].incoming if k else path.outgoing, 1)
            point = stage.geometry.point(vertex.hit)
            footprint = stage.materials.footprint(point, exists)
            surface = stage.materials.surface(
                point, outgoing, footprint.read(maps), footprint.valid
            )
            light = surface.scatter(outgoing, vertex.incoming, vertex.weight)(
                vertex.onward.carry(light)
            )
            light = add(light, scatter_beams(surface, outgoing, vertex.beams, stage.components))
            light = [dr.select(exists, component, 0) for component in light]
        row = [dr.gather(mi.Color3f, component, samples.pixel) for component in self.adjoint]
        seen = samples.sight.to_image(path.first.carry(light))
        dr.backward(dr.sum(measure(row, seen)) / sampling.count)
        return np.array(dr.grad(maps)).reshape(ATLAS.count, -1)

    def loss(self, offset, sampling):
        light = render(self.stage, self.maps + mi.Float(offset.ravel()), self.pixels, sampling)
        return np.array(measure(self.adjoint, light), float).sum()


@pytest.mark.parametrize("build", CASES)
def test_replay_equals_conventional_differentiation_of_the_same_paths(build):
    case, sampling = Case(build), Sampling.of(32, 5)
    ours, reference = case.replayed(sampling), case.conventional(sampling)
    assert np.isfinite(reference).all()
    for name, channels in ((name, CHANNELS[name]) for name in MAPS):
        if build is along_the_normal and name == "normal":
            assert np.abs(ours[:, channels]).max() < 1e-4  # It is at a maximum.
            continue
        error = np.linalg.norm((ours - reference)[:, channels]) / np.linalg.norm(
            reference[:, channels]
        )
        assert error < 1e-3, name


@pytest.mark.parametrize("build", [build for build in CASES if build is not along_the_normal])
@pytest.mark.parametrize("name", MAPS)
def test_replay_agrees_with_finite_differences(build, name):
    case = Case(build)
    gradient = case.replayed(Sampling.of(8192, 1))
    offset = np.zeros_like(gradient)
    offset[:, CHANNELS[name]] = 0.02 * np.sign(gradient[:, CHANNELS[name]])
    ahead, behind = (case.loss(sign * offset, Sampling.of(8192, 2)) for sign in (1, -1))
    assert (gradient * offset).sum() == pytest.approx((ahead - behind) / 2, rel=0.03)


def test_a_black_texel_has_a_derivative_by_the_light_that_it_would_bounce():
    case = Case(through_a_polarizer_and_a_bounce)
    bright = case.replayed(Sampling.of(4096, 1))[:, :3].sum()
    black = np.array(case.maps).reshape(ATLAS.count, -1)
    black[:, :3] = 0
    case.maps = mi.Float(black.ravel())
    assert case.replayed(Sampling.of(4096, 1))[:, :3].sum() == pytest.approx(bright, rel=0.05)
