"""Image files as linear measurements."""

import mitsuba as mi
import numpy as np
import OpenImageIO as oiio
import pytest

from dppt.dppt_addon.model.errors import InputError
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import image_size, write_image
from dppt.dppt_addon.photos.measurements import read_photo, reduced

RAMP = np.linspace(0.05, 0.8, 24 * 32, dtype=np.float32).reshape(24, 32, 1) * np.float32(
    [1, 0.8, 0.6]
)


def photo(path, **more):
    return read_photo(Shot(path, None, **more))


def encoded(linear, kind):
    """Through Mitsuba's sRGB curve rather than ours."""
    bitmap = mi.Bitmap(linear).convert(mi.Bitmap.PixelFormat.RGB, mi.Struct.Type.Float32, True)
    return np.round(np.array(bitmap) * np.iinfo(kind).max).astype(kind)


@pytest.mark.parametrize(
    ("name", "kind", "tolerance"),
    [
        ("a.exr", None, 1e-7),
        ("a.tif", None, 1e-7),
        ("a.png", np.uint16, 1e-4),
        ("a.tif", np.uint16, 1e-4),
        ("a.png", np.uint8, 4e-3),
        ("a.tif", np.uint8, 4e-3),
        ("a.jpg", np.uint8, 3e-2),
    ],
)
def test_each_format_gives_linear_values(tmp_path, name, kind, tolerance):
    write_image(tmp_path / name, encoded(RAMP, kind) if kind else RAMP)
    found = photo(tmp_path / name)
    assert found.values == pytest.approx(RAMP, abs=tolerance)
    assert found.used.all()
    assert not found.clipped.any()


def test_a_half_float_file_from_another_writer(tmp_path):
    mi.Bitmap(np.float16(RAMP)).write(str(tmp_path / "a.exr"))
    assert photo(tmp_path / "a.exr", exposure=1).values == pytest.approx(RAMP / 2, rel=1e-3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_are_turned_upright(tmp_path, orientation):
    image = oiio.ImageBuf(RAMP)
    image.specmod().attribute("Orientation", orientation)
    image.write(str(tmp_path / "a.tif"))
    mirrored = RAMP[:, ::-1] if orientation in (2, 4, 5, 7) else RAMP
    upright = np.rot90(mirrored, [0, 0, 2, 2, 1, -1, -1, 1][orientation - 1])
    assert np.array_equal(photo(tmp_path / "a.tif").values, upright)
    assert image_size(tmp_path / "a.tif") == upright.shape[1::-1]


@pytest.mark.parametrize("name", ["a.png", "a.exr"])
def test_clipped_channels_are_marked(tmp_path, name):
    pixels = (2 * RAMP).clip(0, 1)
    write_image(tmp_path / name, pixels if name == "a.exr" else encoded(pixels, np.uint8))
    clipped = photo(tmp_path / name).clipped
    assert clipped[pixels == 1].all()
    assert not clipped[pixels < 0.95].any()


def test_masks_alpha_and_nans_leave_pixels_out(tmp_path):
    left = np.arange(32) < np.full((24, 1), 16)
    pixels = np.dstack([RAMP, np.float32(left)])
    pixels[0, 0, 1] = np.nan
    write_image(tmp_path / "a.exr", pixels)
    write_image(tmp_path / "mask.png", np.uint8(~left[::2, ::2]) * 255)
    assert np.array_equal(np.argwhere(photo(tmp_path / "a.exr").used != left), [[0, 0]])
    assert np.array_equal(photo(tmp_path / "a.exr", mask=tmp_path / "mask.png").used, ~left)
    assert np.isfinite(photo(tmp_path / "a.exr").values).all()


def test_reducing_averages_squares(tmp_path):
    write_image(tmp_path / "a.exr", RAMP)
    small = reduced(photo(tmp_path / "a.exr"), 5)
    assert small.values.shape == (4, 6, 3)
    assert small.values[1, 2] == pytest.approx(RAMP[5:10, 10:15].mean(axis=(0, 1)))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.exr", "a.tif"])
def test_a_file_that_is_cut_short_is_refused(tmp_path, name):
    noise = np.random.default_rng(0).random((64, 64, 3), np.float32)
    write_image(tmp_path / name, noise if name == "a.exr" else encoded(noise, np.uint8))
    data = (tmp_path / name).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3])
    with pytest.raises(InputError, match=name):
        photo(tmp_path / name)
