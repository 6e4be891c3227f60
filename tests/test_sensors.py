"""Polarization cameras, Stokes images, circular analyzers, and grey photos among colour ones."""

from dataclasses import replace

import numpy as np
import pytest
from captures import PIXELS, TILE, assert_recovered, capture, errors, from_grey, solved, under_lamps
from files import sony_mosaic, write_tagged
from models import camera, traced

from dppt.dppt_addon.common.color import LUMINANCE, to_srgb
from dppt.dppt_addon.common.errors import InputError
from dppt.dppt_addon.model.scene import Filter
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import read_image, write_image
from dppt.dppt_addon.photos.measurements import read_photo, reduced

ANGLES = np.radians([0, 45, 90, 135])
SENSORS = ["mosaic", "mosaic-color"]


def stokes(path, sensor, **more):
    photo = read_photo(Shot(path, camera(np.eye(4)), sensor=sensor, **more))
    a, b, c, d = (one.values for one in reduced(photo, 4))
    return a + c, a - c, b - d


def polarized(degrees, color=(0.8, 0.8, 0.8)):
    return [np.tile(color, (32, 48, 1)) * np.cos(a - np.radians(degrees)) ** 2 for a in ANGLES]


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(
    ("kind", "top", "shift"), [("u1", 255, 1), ("u2", 4095, 1), ("u2", 4095, 16)]
)
def test_a_mosaic_is_linear_with_its_bits_at_either_end(tmp_path, sensor, kind, top, shift):
    color = (0.8, 0.5, 0.2) if sensor == "mosaic-color" else (0.05,) * 3
    stored = np.round(sony_mosaic(polarized(30, color), sensor == "mosaic-color") * top) * shift
    write_image(tmp_path / "a.png", stored.astype(kind))
    expected = np.outer([1, 0.5, 0.75**0.5], color)
    assert np.mean(stokes(tmp_path / "a.png", sensor), axis=(1, 2)) == pytest.approx(
        expected, abs=1.01 / top
    )


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize(
    ("setting", "change", "degrees"),
    [
        ("mirrored", np.fliplr, -30),
        ("flipped", np.flipud, -30),
        ("turned-180", lambda a: np.rot90(a, 2), 30),
        ("turned-left", np.rot90, 120),
        ("turned-right", lambda a: np.rot90(a, -1), 120),
        ("transposed", np.transpose, 60),
        ("transversed", lambda a: np.rot90(a.T, 2), 60),
    ],
)
def test_a_mirrored_or_turned_mosaic(tmp_path, sensor, setting, change, degrees):
    color = (0.8, 0.5, 0.2) if sensor == "mosaic-color" else (0.5,) * 3
    write_image(
        tmp_path / "a.exr", change(sony_mosaic(polarized(30, color), sensor == "mosaic-color"))
    )
    twice = np.radians(2 * degrees)
    found = np.mean(stokes(tmp_path / "a.exr", sensor, mosaic=setting), axis=(1, 2))
    assert found == pytest.approx(np.outer([1, np.cos(twice), np.sin(twice)], color), abs=1e-5)


@pytest.mark.parametrize("sensor", SENSORS)
@pytest.mark.parametrize("slope", [0, 0.3, 1, 100])
def test_an_unpolarized_edge_stays_unpolarized(tmp_path, sensor, slope):
    y, x = np.mgrid[-32:32, -32:32]
    write_image(tmp_path / "a.exr", np.float32(np.where(x + slope * (y - 0.5) > 0.25, 0.9, 0.1)))
    _, *linear = stokes(tmp_path / "a.exr", sensor)
    assert np.abs(linear)[:, 1:-1, 1:-1].max() < 1e-6


def test_a_developed_picture_is_no_mosaic(tmp_path):
    write_image(tmp_path / "a.exr", np.float32(polarized(30, (0.8, 0.5, 0.2))[0]))
    with pytest.raises(InputError, match="no mosaic"):
        stokes(tmp_path / "a.exr", "mosaic-color")


def test_maps_are_recovered_from_colour_mosaics(tmp_path):
    shots, mosaics = capture(tmp_path, TILE, under_lamps((0, 45, 90, 135))), []
    for first in range(0, len(shots), 4):
        four = [read_image(shot.photo)[0] for shot in shots[first : first + 4]]
        write_image(shots[first].photo, sony_mosaic(four, colour=True))
        mosaics.append(replace(shots[first], sensor="mosaic-color"))
    assert_recovered(solved(from_grey(TILE), tuple(mosaics)).maps["Target"], 1.5)


def test_maps_are_recovered_from_stokes_images(tmp_path):
    shots = []
    for lit in under_lamps([0]):
        for index, image in enumerate(traced(TILE, lit, (PIXELS, PIXELS), 64)[0][:3]):
            shots.append(replace(lit, photo=tmp_path / f"{len(shots)}.exr", sensor=f"s{index}"))
            write_image(shots[-1].photo, np.float32(image))
    # S1 is trusted only as far as S0 is, so faint highlights count for less than in a pair.
    assert_recovered(solved(from_grey(TILE), tuple(shots)).maps["Target"], 2)


def test_maps_are_recovered_through_circular_filters(tmp_path):
    left, right = Filter("CIRCULAR_LEFT"), Filter("CIRCULAR_RIGHT")
    shots = [
        replace(
            one,
            camera=replace(one.camera, filter=analyzer),
            lamps=(replace(*one.lamps, filter=left),),
        )
        for one in under_lamps([0])
        for analyzer in (left, right)
    ]
    assert_recovered(solved(from_grey(TILE), capture(tmp_path, TILE, shots)).maps["Target"])


def test_grey_photos_among_colour_ones_do_not_drain_the_colour(tmp_path):
    def spoil(pixels, index):
        return pixels @ LUMINANCE if index % 3 else pixels

    shots = capture(tmp_path, TILE, under_lamps(), spoil)
    assert_recovered(solved(from_grey(TILE), shots).maps["Target"], 1.5)


def test_the_halved_chroma_of_a_jpeg_is_not_taken_for_the_materials(tmp_path):
    shots = []
    for one in capture(tmp_path, TILE, under_lamps()):
        shots.append(replace(one, photo=one.photo.with_suffix(".jpg")))
        pixels = np.uint8(to_srgb(read_image(one.photo)[0]) * 255 + 0.5)
        write_tagged(
            shots[-1].photo, pixels, compression="jpeg:100", **{"jpeg:subsampling": "4:2:0"}
        )
        write_image(one.photo.with_suffix(".png"), read_image(shots[-1].photo)[0])
    unaware = [replace(one, photo=one.photo.with_suffix(".png")) for one in shots]
    ours, plain = (
        errors(solved(from_grey(TILE), tuple(own)).maps["Target"]) for own in (shots, unaware)
    )
    assert ours[0] < 0.75 * plain[0]
