"""Finding cameras that are not as the scene has them. The true ones are made without the solver."""

from dataclasses import replace

import numpy as np
import pytest
import sets
from captures import from_grey, solved
from models import camera, linear, material, point_lamp, pose, shot, square

from dppt.dppt_addon.inverse.calibration import model, parts
from dppt.dppt_addon.inverse.corrections import corrected, findings
from dppt.dppt_addon.inverse.parameters.cameras import Cameras
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Lens, Scene
from dppt.dppt_addon.model.settings import MAPS, Settings

SIDE, SIZE, AUTO = 96, 64, (*MAPS, "auto")
SCENE, SHOTS = sets.bust(SIZE, 14)
SHOTS = [replace(s, camera=replace(s.camera, span=0.62)) for s in SHOTS]
PIXEL = 0.62 / SIDE
POINTS = SCENE.meshes[0].vertices[::37]


def knocked(one, across, up, roll=0.0, move=(0, 0, 0)):
    """Aimed this many pixels aside, with its flash."""
    motion = pose(
        move, np.add(move, (across * PIXEL, up * PIXEL, -1)), (np.sin(roll), np.cos(roll), 0)
    )
    carried = one.camera.pose @ motion @ np.linalg.inv(one.camera.pose)
    lamps = tuple(replace(a, pose=carried @ a.pose) if a.camera else a for a in one.lamps)
    return replace(one, camera=replace(one.camera, pose=one.camera.pose @ motion), lamps=lamps)


def shaken(shots, pixels, seed=0):
    errors = np.random.default_rng(seed).normal(0, pixels / 2, (len(shots), 6))
    errors -= errors.mean(axis=0)
    return [
        knocked(one, x, y, roll * PIXEL, np.multiply(move, 4 * PIXEL))
        for one, (x, y, roll, *move) in zip(shots, errors, strict=True)
    ]


def image_of(points, one):
    """In pixels, by OpenCV's formulas."""
    eye = one.camera
    x, y, z = ((points - eye.pose[:3, 3]) @ eye.pose[:3, :3]).T
    if not eye.orthographic:
        x, y = np.array([x, y]) / -z
        x, y = np.array([x, y]) * (1 + (eye.lens or Lens()).radial[0] * (x * x + y * y))
    return (np.stack([x, y], 1) / eye.span - eye.shift) * SIDE


def pixels_off(result, actual, points=POINTS):
    found = corrected(result.job, result.calibration).shots
    offsets = [
        image_of(points, a) - image_of(points, b) for a, b in zip(found, actual, strict=True)
    ]
    return np.sqrt(np.square(offsets).sum(axis=2).mean(axis=1))


def albedo_error(result):
    return np.abs(result.maps["Target"]["albedo"] - SCENE.materials[0].albedo.pixels)[8:-8].mean()


def fitted(shots, scene=SCENE, solve=AUTO):
    return solved(from_grey(scene), tuple(shots), solve=solve, size=SIZE, quality="draft")


@pytest.fixture(scope="module")
def exact(tmp_path_factory):
    return sets.photographed(SCENE, SHOTS, tmp_path_factory.mktemp("exact"), SIDE, 32)


@pytest.fixture(scope="module")
def clean(exact):
    return fitted(exact, solve=(*AUTO, "camera"))


def test_exact_cameras_stay_exactly_as_they_are(clean):
    assert (clean.calibration.changes, clean.warnings) == ({}, ())


def test_each_photo_is_found_from_five_pixels_off_and_one_from_twelve(exact, clean):
    shots = shaken(exact, 5)
    shots[7] = knocked(exact[7], 10, -7)
    result = fitted(shots)
    # A ball turns freely, so what counts is the texture's place, and that the photos agree on it.
    assert pixels_off(result, exact).max() < 0.5
    assert result.errors[-1][1] < 1.2 * clean.errors[-1][1]
    assert findings(result)["lights"]["Lamp"]["gain"] == [1, 1, 1]
    assert findings(result)["shots"][7]["pixels_moved"] == pytest.approx(12.2, abs=1)


def test_only_the_photos_that_moved_are_moved_and_one_of_something_else_is_left_out(exact, clean):
    shots = [replace(one, photo=exact[20].photo) if k == 2 else one for k, one in enumerate(exact)]
    shots[5], shots[10] = knocked(shots[5], 3, 1), knocked(shots[10], -1, 2)
    result = fitted(shots)
    assert {key[:2] for key in result.calibration.changes} == {("pose", 5), ("pose", 10)}
    assert result.calibration.left_out == (2,)
    assert result.warnings[0].startswith('"20.exr" cannot be aligned')
    assert pixels_off(result, exact).max() < 0.15
    assert albedo_error(result) < 1.2 * albedo_error(clean)


def test_a_lens_is_found(tmp_path, clean):
    optics = {"span": 0.6, "shift": (0.02, -0.015), "lens": Lens((-0.4, 0, 0, 0))}
    actual = [replace(one, camera=replace(one.camera, **optics)) for one in SHOTS]
    taken = sets.photographed(SCENE, actual, tmp_path, SIDE, 32)
    result = fitted(replace(a, photo=b.photo) for a, b in zip(SHOTS, taken, strict=True))
    assert pixels_off(result, actual).max() < 0.15
    assert findings(result)["lenses"]["Camera"]["radial"][0] == pytest.approx(-0.4, abs=0.1)
    assert albedo_error(result) < 1.2 * albedo_error(clean)


@pytest.mark.slow
def test_orthographic_cameras_are_found(tmp_path):
    actual = [replace(s, camera=replace(s.camera, orthographic=True, span=2.5)) for s in SHOTS]
    actual = sets.photographed(SCENE, actual, tmp_path, SIDE, 32)
    shots = list(actual)
    shots[::4] = shaken(actual[::4], 4)
    assert pixels_off(fitted(shots), actual).max() < 0.15


@pytest.mark.slow
def test_a_turntable_that_wobbles_is_found(tmp_path):
    scene = replace(SCENE, meshes=(replace(SCENE.meshes[0], body=1),))
    turns = [
        pose((0, 0, 0), (0, 0, -1), (np.sin(a), np.cos(a), 0)) for a in np.arange(12) * np.pi / 6
    ]
    actual = [replace(one, motions=(turn,)) for turn in turns for one in SHOTS[10:12]]
    actual = sets.photographed(scene, actual, tmp_path, SIDE, 32)
    shots = list(actual)
    shots[4:10] = [knocked(one, 2 - k // 2, 3 - 2 * (k // 2)) for k, one in enumerate(actual[4:10])]
    assert pixels_off(fitted(shots, scene), actual).max() < 0.15


@pytest.mark.usefixtures("all_windows")
def test_a_fixed_camera_is_found_by_the_outline(tmp_path):
    scene = Scene((square(),), (material(**sets.patterns(SIZE)),))
    eye, places = camera(pose((0, 0, 4)), 0.62), np.exp(1j * np.arange(6))
    lamps = [
        point_lamp(pose((2 * at.real, 2 * at.imag, 3.5)), 60, filter=linear(0)) for at in places
    ]
    actual = [shot(eye, [lamp], linear(angle)) for lamp in lamps for angle in (0, 90)]
    actual = sets.photographed(scene, actual, tmp_path, SIDE, 32)
    result = fitted([knocked(one, 4, -3) for one in actual], scene)
    assert pixels_off(result, actual, scene.meshes[0].vertices).max() < 0.2


@pytest.mark.slow
@pytest.mark.usefixtures("all_windows")
def test_many_large_photos_are_aligned_in_parts_and_at_their_own_resolution(exact, monkeypatch):
    monkeypatch.setattr(parts, "MOST_PHOTOS", 16)
    monkeypatch.setattr(model, "PIXELS", 15_000)
    monkeypatch.setattr(model, "PIXELS_PER_VIEW", 0)
    shots = list(exact)
    shots[1::3] = shaken(exact[1::3], 2)
    assert pixels_off(fitted(shots), exact).max() < 0.25


@pytest.mark.slow
def test_without_auto_or_camera_they_are_left_alone(exact):
    result = fitted(shaken(exact, 1), solve=(*MAPS, "exposure"))
    assert {key.quantity for key in result.calibration.changes} <= {"exposure"}


@pytest.mark.parametrize(("word", "has_lens"), [("auto", False), ("camera", True)])
def test_the_lens_of_a_fixed_camera_is_solved_only_on_request(word, has_lens):
    job = Job(SCENE, tuple(SHOTS[:1] * 96), Settings(solve=(word,)))
    names = {block.name for block in Cameras(job).blocks(1)}
    assert "pose 0" in names
    assert ("focal length 0" in names) == has_lens
