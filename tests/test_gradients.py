"""Cached suffix replay against conventional automatic differentiation and finite differences."""

from dataclasses import replace

import drjit as dr
import mitsuba as mi
import numpy as np
import pytest
from baselines import conventional, inverting_replay, radiative_backpropagation, unrolled
from models import camera, linear, material, point_lamp, pose, sheet, shot, square, traced, uniform

from dppt.dppt_addon.inverse.corrections import corrected
from dppt.dppt_addon.model.calibration import Calibration, Key
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Filter, Lamp, Scene, World
from dppt.dppt_addon.model.settings import ALL_MAPS, MAPS, Replay, Settings
from dppt.dppt_addon.optics.stokes import measure
from dppt.dppt_addon.tracing import paths
from dppt.dppt_addon.tracing.derivatives import Gradients
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.environment import Environment
from dppt.dppt_addon.tracing.forward import render_derivative
from dppt.dppt_addon.tracing.integrator import backpropagate, render
from dppt.dppt_addon.tracing.maps import CHANNELS, Atlas, blank
from dppt.dppt_addon.tracing.materials import as_maps
from dppt.dppt_addon.tracing.sampling import Sampling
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


def coated_clay_and_rough_metal():
    finish = target(metallic=0.4, coat=0.8, coat_roughness=0.25, diffuse_roughness=0.7)
    materials = (replace(finish, multiscatter=True), material("Wall", albedo=0.6))
    lamp = point_lamp(pose((1, 0, 2)), 5, filter=linear(20))
    return Scene((square(), WALL), materials, world=uniform(0.2)), shot(OBLIQUE, [lamp])


def wax_in_a_shadow():
    wax = target(subsurface=0.9, subsurface_radius=(1, 0.5, 0.2), subsurface_scale=3)
    lamp = point_lamp(pose((1, 0, 2)), 5, filter=linear(20))
    return Scene((square(), WALL), (wax, material("Wall", albedo=0.6))), shot(OBLIQUE, [lamp])


CASES = [
    wax_in_a_shadow,
    coated_clay_and_rough_metal,
    through_a_polarizer_and_a_bounce,
    light_at_the_camera,
    along_the_normal,
    metal_under_wide_lights,
]


class Case:
    def __init__(self, build, depth=DEPTH, solved=MAPS, turning=None):
        self.scene, one = build()
        views = group([one], [(SIDE, SIDE)])
        self.device_scene = DeviceScene.build(self.scene, views, depth).recovering(
            self.scene, ATLAS, solved
        )
        self.device_scene = self.device_scene.turning({turning}, self.scene, views)
        self.maps = as_maps(self.scene.materials, ATLAS, self.device_scene.materials.width)
        self.pixels = Pixels.grid(0, SIDE, range(SIDE))
        ramp = dr.linspace(mi.Float, 0.5, 1.5, SIDE**2)
        weights = (1, 0.8, -0.5, 0.3)[: self.device_scene.components]
        self.adjoint = [mi.Color3f(1, 0.7, 1.2) * ramp * weight for weight in weights]

    def replayed(self, sampling, method=backpropagate, replay=None):
        """By the filter's angle if one is turning, else by the maps."""
        device_scene = replace(self.device_scene, replay=replay or self.device_scene.replay)
        gradient = blank(1, 1) if device_scene.turns else dr.zeros(mi.Float, len(self.maps))
        gradients = Gradients(angle=gradient) if device_scene.turns else Gradients(gradient)
        method(device_scene, self.maps, self.pixels, sampling, self.adjoint, gradients)
        return np.array(gradient).reshape(1 if device_scene.turns else ATLAS.count, -1)

    def loss(self, offset, sampling):
        light = render(
            self.device_scene, self.maps + mi.Float(offset.ravel()), self.pixels, sampling
        )
        return np.array(measure(self.adjoint, light), float).sum()


@pytest.mark.parametrize("build", CASES)
def test_replay_equals_conventional_differentiation_of_the_same_paths(build):
    case, sampling = Case(build), Sampling.of(32, 5)
    ours, reference = case.replayed(sampling), case.replayed(sampling, conventional)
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
    paths = 65536 if build is wax_in_a_shadow else 8192  # With 8192, its differences vary by 1.5%.
    ahead, behind = (case.loss(sign * offset, Sampling.of(paths, 2)) for sign in (1, -1))
    assert (gradient * offset).sum() == pytest.approx((ahead - behind) / 2, rel=0.03)


def test_a_black_texel_has_a_derivative_by_the_light_that_it_would_bounce():
    case = Case(through_a_polarizer_and_a_bounce)
    bright = case.replayed(Sampling.of(4096, 1))[:, :3].sum()
    black = np.array(case.maps).reshape(ATLAS.count, -1)
    black[:, :3] = 0
    case.maps = mi.Float(black.ravel())
    assert case.replayed(Sampling.of(4096, 1))[:, :3].sum() == pytest.approx(bright, rel=0.05)


def distance(ours, reference):
    return np.linalg.norm(np.subtract(ours, reference)) / np.linalg.norm(reference)


@pytest.mark.parametrize("name", ["metallic", "specular"])
def test_metallic_and_specular_agree_with_finite_differences(name):
    case = Case(metal_under_wide_lights, solved=ALL_MAPS)
    gradient = case.replayed(Sampling.of(4096, 1))
    offset = np.zeros_like(gradient)
    offset[:, CHANNELS[name]] = 0.05
    ahead, behind = (case.loss(sign * offset, Sampling.of(65536, 2)) for sign in (1, -1))
    assert (gradient * offset).sum() == pytest.approx((ahead - behind) / 2, rel=0.03)


def between_filters():
    """A retarder before the camera, besides the sheet and the lamp's own polarizer."""
    scene, one = through_a_polarizer_and_a_bounce()
    plate = sheet(Filter("RETARDER", 0.4), one.camera.pose @ pose((0, 0, -0.2), (0, 0, -1)), 0.2)
    materials = (scene.materials[0], material("Wall", albedo=0.5, roughness=0.6, metallic=0.7))
    sheets = (*scene.sheets, replace(plate, name="Plate"))
    lamp = replace(*one.lamps, half_size=(0.4, 0.4))
    return replace(scene, sheets=sheets, materials=materials, world=uniform(0.1)), shot(
        one.camera, [lamp]
    )


@pytest.mark.parametrize("name", ["Spot", "Sheet", "Plate"])
def test_the_gradient_by_an_angle_agrees_with_finite_differences(name):
    def loss(angle):
        scene, one = between_filters()
        changes = Calibration({Key("sheet", name): angle, Key("polarizer", name): angle})
        job = corrected(Job(scene, (one,), Settings()), changes)
        return Case(lambda: (job.scene, *job.shots)).loss(np.zeros(ATLAS.count * 8), sampling)

    sampling = Sampling.of(16, 5)
    ours = Case(between_filters, turning=name).replayed(sampling).item()
    assert ours == pytest.approx((loss(0.01) - loss(-0.01)) / 0.02, rel=2e-3)


@pytest.mark.parametrize("turning", ["Spot", "Sheet", None])
def test_both_modes_equal_conventional_differentiation(turning):
    case, sampling = Case(between_filters, turning=turning), Sampling.of(16, 5)
    assert distance(case.replayed(sampling), case.replayed(sampling, conventional)) < 1e-3
    change = None if turning else mi.Float(np.random.default_rng(0).random(len(case.maps)))
    ours = render_derivative(case.device_scene, case.maps, case.pixels, sampling, change)
    maps, turn = mi.Float(case.maps), dr.opaque(mi.Float, 0)
    dr.enable_grad(turn if turning else maps)
    dr.set_grad(turn if turning else maps, 1 if turning else change)
    assert (
        distance(
            ours, dr.forward_to(unrolled(case.device_scene, maps, turn, case.pixels, sampling))
        )
        < 1e-3
    )


def test_the_derivative_by_an_angle_follows_malus():
    eye, first = camera(pose((0, 0, 3)), 0.01), sheet(linear(0), pose((0, 0, 1)))
    turned = replace(sheet(linear(30), pose((0, 0, 2))), name="Turned")
    glow = (material(emission=2, albedo=0, specular=0),)
    case = Case(lambda: (Scene((square(),), glow, (first, turned)), shot(eye)), turning="Turned")
    rate = render_derivative(case.device_scene, case.maps, case.pixels, Sampling.of(1, 0), None)
    assert np.array(rate[0]) == pytest.approx(-np.sin(np.radians(60)), rel=1e-3)


def closed_box():
    """Half of its walls are shiny, so that some blocks keep their polarization."""
    axes = np.eye(3)
    walls = [
        square(pose(s * axes[k], up=axes[k - 1]), 1, int(s > 0)) for k in range(3) for s in (1, -1)
    ]
    materials = (target(), material("Wall", albedo=0.9, roughness=0.3, metallic=1))
    eye, filters = (
        camera(pose((0.5, 0.6, 0.7)), 1.0),
        (sheet(linear(20), pose((0, 0.1, 0.3)), 0.5),),
    )
    return Scene(tuple(walls), materials, filters), shot(eye, [point_lamp(pose((0.2, -0.3, 0.6)))])


@pytest.mark.parametrize(
    ("replay", "tolerance"),
    [
        (Replay("exact", 8, 0, 0), 1e-4),
        (Replay("exact", 3, 0, 0), 1e-4),
        (Replay("hybrid", 4, 0, 0.05), 1e-3),
        (Replay("hybrid", 4, 0.9, 1e-3), 0.2),
    ],
    ids=str,
)
def test_checkpoints_give_the_gradient_of_the_full_cache(replay, tolerance, monkeypatch):
    """Without roulette, every path has 127 vertices."""
    monkeypatch.setattr(paths, "LEAST_SURVIVAL", 1)
    case, sampling = Case(closed_box, depth=128), Sampling.of(4, 1)
    assert case.device_scene.replay.mode == "exact"
    full = case.replayed(sampling, replay=Replay("full", 1, 0, 0))
    assert distance(case.replayed(sampling, replay=replay), full) < tolerance


def test_a_deep_path_renders_the_same_without_a_cache():
    case, sampling = Case(closed_box, depth=40), Sampling.of(16, 1)
    stages = (case.device_scene, replace(case.device_scene, replay=Replay("full", 1, 0, 0)))
    assert (
        distance(
            *(render(device_scene, case.maps, case.pixels, sampling) for device_scene in stages)
        )
        < 1e-5
    )


def test_light_turns_through_85_polarizers():
    turns = np.linspace(0, 90, 85)
    stack = tuple(sheet(linear(a), pose((0, 0, 1 + k / 100))) for k, a in enumerate(turns))
    scene = Scene((square(),), (material(emission=2, albedo=0, specular=0),), stack)
    stokes, _ = traced(scene, shot(camera(pose((0, 0, 3)), 0.01)), depth=128)
    assert stokes[0] == pytest.approx(np.cos(np.radians(turns[1])) ** (2 * 84), rel=1e-3)


def test_of_the_baselines_only_the_inverting_one_is_biased():
    case, sampling = Case(closed_box, depth=6), Sampling.of(2048, 1)
    ours = case.replayed(sampling)
    branching, inverting = (
        distance(case.replayed(sampling, method), ours)
        for method in (radiative_backpropagation, inverting_replay)
    )
    assert branching < 0.1
    assert inverting > 2 * branching


def test_the_gradient_by_the_worlds_image_agrees_with_finite_differences():
    image = np.float32(np.random.default_rng(0).uniform(0.5, 2, (6, 12, 3)))
    rotation = pose((0, 0, 0), (1, 2, -3))[:3, :3]

    def build():
        scene, one = between_filters()
        return replace(scene, world=World(image, rotation)), one

    case, gradient = Case(build), dr.zeros(mi.Float, 6 * 12 * 4)
    case.device_scene.lamps = None
    backpropagate(
        case.device_scene,
        case.maps,
        case.pixels,
        Sampling.of(1024, 1),
        case.adjoint,
        Gradients(sky=gradient),
    )
    offset, losses = np.zeros_like(image), []
    offset[1:4, 2:9:2, 1] = 0.4
    for sign in (1, -1):
        case.device_scene.sky = Environment.build(
            Scene(world=World(image + sign * offset, rotation))
        )
        losses.append(case.loss(np.zeros(len(case.maps)), Sampling.of(2048, 2)))
    predicted = (np.reshape(gradient, (6, 12, 4))[..., :3] * offset).sum()
    assert predicted == pytest.approx((losses[0] - losses[1]) / 2, rel=0.03)
