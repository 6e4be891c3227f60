"""Finding lights, exposures and filters that are not as the scene has them."""

from dataclasses import replace

import numpy as np
import pytest
import sets
from captures import TILE, TRUTH, assert_recovered, capture, from_grey, solved, under_lamps
from models import ball, camera, linear, material, point_lamp, pose, sheet, shot, square

from dppt.dppt_addon.jobs.findings import findings
from dppt.dppt_addon.model.calibration import Calibration, Key
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.scene import Patch
from dppt.dppt_addon.model.settings import MAPS, Settings

BALL, AUTO = replace(TILE, meshes=(ball(),)), (*MAPS, "auto")


def around(analyzers=(0, 90)):
    """With a flash on the camera."""
    shots = []
    for view, z in enumerate(np.linspace(-0.85, 0.85, 10)):
        place = 4 * np.array(
            [*np.sqrt(1 - z * z) * np.array([np.cos(2.4 * view), np.sin(2.4 * view)]), z]
        )
        eye = camera(pose(place, up=(0, 0, 1)), 0.55)
        flash = point_lamp(
            eye.pose @ pose((0, 0.2, 0), (0, 0.2, -1)), 20, filter=linear(0), camera="Camera"
        )
        shots += [shot(eye, [flash], linear(angle)) for angle in analyzers]
    return shots


def miscaptured(folder, scene, shots, changes, noise=0.0):
    """Photos of the changed scene, with shots that know nothing of the changes."""
    actual = Calibration(changes).applied(Job(scene, tuple(shots), Settings()))

    def spoil(pixels, index):
        grain = np.random.default_rng(index).normal(1, noise, pixels.shape)
        return np.float32(pixels * grain * actual.shots[index].gain)

    taken = capture(folder, actual.scene, actual.shots, spoil)
    return tuple(replace(one, photo=other.photo) for one, other in zip(shots, taken, strict=True))


def gains(*color, name="Lamp"):
    return {Key("gain", name, c): np.log(x) for c, x in enumerate(np.broadcast_to(color, 3))}


def albedo_error(result):
    return np.abs(result.maps["Target"]["albedo"] - TRUTH["albedo"])[3:-3].mean()


@pytest.mark.parametrize("power", [3, 1 / 3])
def test_a_capture_that_is_wrong_in_every_way(tmp_path, power):
    shots, color = around(), power * np.array([1.1, 1, 0.8])
    exposures = 0.08 * np.sin(2.0 * np.arange(len(shots)))
    exposures -= exposures.mean()
    changes = (
        gains(*color) | {Key("leak"): 0.01} | {Key("stray", "", c): 0.03 * power for c in range(3)}
    )
    for index, exposure in enumerate(exposures):
        changes |= {Key("exposure", index): exposure, Key("analyzer", index): np.radians(4)}
    result = solved(from_grey(BALL), miscaptured(tmp_path, BALL, shots, changes, 0.01), solve=AUTO)
    found = findings(result)
    assert found["lights"]["Lamp"]["gain"] == pytest.approx(color, rel=0.05)
    assert found["filters"] == pytest.approx({"Camera": 4, "Lamp": 0}, abs=1)
    assert found["leaks"]["Camera"] == pytest.approx(0.01, abs=0.005)
    assert found["stray_light"] == pytest.approx([0.03 * power] * 3, rel=0.15)
    assert [one["exposure"] for one in found["shots"]] == pytest.approx(
        exposures / np.log(2), abs=0.02
    )
    assert albedo_error(result) < 0.01
    assert not result.warnings


def test_each_lamp_of_a_flat_sample_has_its_own_power(tmp_path):
    shots = [
        replace(s, lamps=(replace(*s.lamps, name=f"L{k // 2}"),))
        for k, s in enumerate(under_lamps())
    ]
    powers = {f"L{k}": power for k, power in enumerate((2, 2.4, 1.7, 2, 2.2, 1.5))}
    changes = {
        key: x for name, power in powers.items() for key, x in gains(power, name=name).items()
    }
    result = solved(from_grey(TILE), miscaptured(tmp_path, TILE, shots, changes), solve=AUTO)
    found = {name: light["gain"][1] for name, light in findings(result)["lights"].items()}
    assert found == pytest.approx(powers, rel=0.02)
    assert_recovered(result.maps["Target"], 2)


@pytest.mark.parametrize(("power", "basis"), [(1.2, "rests on the lights"), (20, "may be off")])
def test_crossed_photos_alone_say_that_they_cannot_fix_the_scale(tmp_path, power, basis):
    shots = miscaptured(tmp_path, BALL, around([90]), gains(power), 0.01)
    result = solved(from_grey(BALL), shots, solve=AUTO, quality="draft")
    assert any(basis in warning for warning in result.warnings), result.warnings
    assert any("little about the roughness" in warning for warning in result.warnings)
    assert np.percentile(result.maps["Target"]["albedo"], 80) < 1
    gain = np.exp(result.calibration.of("gain", "Lamp"))
    assert gain == (1 if power == 1.2 else pytest.approx(power, rel=0.2))


def test_fine_detail_in_a_few_views_does_not_pass_for_a_stronger_flash(tmp_path):
    scene, shots = sets.bust(64, 6)
    shots = sets.photographed(scene, shots, tmp_path, 96, 32)
    result = solved(from_grey(scene), shots, solve=AUTO, quality="draft", size=128)
    assert not result.calibration.changes


def test_a_grey_card_fixes_the_scale_and_the_colour_instead(tmp_path):
    card = square(pose((0.5, 0.5, 0.01), (0.5, 0.5, -1)), 0.3, 1)
    scene = replace(
        TILE, meshes=(square(), card), materials=(*TILE.materials, material("Card", albedo=0.18))
    )
    shots = miscaptured(tmp_path, scene, under_lamps([90]), gains(0.7, 0.6, 0.4))
    patch = Patch("Card", np.array([0.5, 0.5, 0]), 0.2, (0.18,) * 3)
    start = replace(from_grey(scene, ("Target", "Card")), patches=(patch,))
    result = solved(start, shots, solve=AUTO, materials=("Target",), quality="draft")
    assert findings(result)["lights"]["Lamp"]["gain"] == pytest.approx((0.7, 0.6, 0.4), rel=0.02)
    assert list(result.maps) == ["Target"]


def test_a_photo_that_disagrees_with_the_mesh_is_named_and_weighed_down(tmp_path):
    shots = list(capture(tmp_path, TILE, under_lamps()))
    shots[3] = replace(
        shots[3], camera=replace(shots[3].camera, pose=pose((0.15, 0.1, 5), (0.15, 0.1, 0)))
    )
    result = solved(from_grey(TILE), tuple(shots), solve=AUTO)
    (warning,) = result.warnings
    assert warning.startswith('"3.exr" and the scene disagree')
    assert_recovered(result.maps["Target"], 1.5)


def test_a_specular_map_is_recovered_and_the_lights_are_left_alone(tmp_path):
    level = np.where(np.arange(16) < 8, 0.3, 0.8) * np.ones((16, 1))
    scene = replace(TILE, materials=(material(**TRUTH, specular=level[..., None]),))
    shots = capture(tmp_path, scene, under_lamps())
    result = solved(from_grey(TILE), shots, solve=(*AUTO, "specular"))
    assert not result.calibration.of("gain", "Lamp")
    assert np.abs(result.maps["Target"]["specular"][..., 0] - level).mean() < 0.03


def test_a_flashs_offset_is_found_on_request(tmp_path):
    shift = {Key("offset", "Lamp", axis): x for axis, x in enumerate((0.3, -0.1, 0))}
    shots = miscaptured(tmp_path, BALL, around(), shift)
    result = solved(BALL, shots, solve=("light",))
    assert findings(result)["lights"]["Lamp"]["offset"] == pytest.approx((0.3, -0.1, 0), abs=0.02)


def test_a_sheet_that_is_far_off_is_found_with_the_maps(tmp_path):
    scene = replace(TILE, sheets=(sheet(linear(10), pose((0, 0, 4.8)), 0.1),))
    shots = miscaptured(
        tmp_path, scene, under_lamps((0, 60, 120)), {Key("sheet", "Sheet"): np.radians(25)}
    )
    result = solved(from_grey(scene), shots, solve=(*MAPS, "polarizer"), quality="draft")
    assert findings(result)["filters"] == pytest.approx(
        {"Sheet": 35, "Lamp": 0, "Camera": 0}, abs=1
    )
