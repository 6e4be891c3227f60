"""What files say about their colours, layout, exposure and lens, as other programs write that."""

import struct
import zlib
from dataclasses import replace

import numpy as np
import OpenImageIO as oiio
import pillow_heif
import pytest
from files import directory, icc_profile, write_dng, write_png, write_tagged
from PIL import Image
from test_photos import EYE, P3_D50, RAMP, TO_P3, encoded, photo

from dppt.dppt_addon.common.errors import InputError
from dppt.dppt_addon.model.scene import Lens
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import write_image
from dppt.dppt_addon.photos.inspection import remarks
from dppt.dppt_addon.photos.measurements import read_photo
from dppt.dppt_addon.photos.metadata import shot_size, with_metadata

TO_ADOBE = np.array([[0.7152, 0.2848, 0], [0, 1, 0], [0, 0.0412, 0.9588]])
TO_AP1 = np.array([[0.6131, 0.3395, 0.0474], [0.0702, 0.9164, 0.0134], [0.0206, 0.1096, 0.8698]])
ADOBE, P3 = (RAMP @ TO_ADOBE.T) ** (1 / 2.2), np.float32(RAMP @ TO_P3.T)
NEUTRAL, CORNER = (0.5, 1, 0.7), np.kron([[1, 0], [0, 0]], np.ones((16, 24), int))
RECONSTRUCTED = replace(EYE, image_size=(48, 32))


def exif(tags):
    return b"Exif\0\0II*\0\x08\0\0\0" + directory({34665: tags}, 8)


def test_a_cameras_adobe_rgb_jpeg(tmp_path):
    marks = exif({40961: (3, "H", [65535]), 40965: {1: (2, "B", b"R03\0")}})
    Image.fromarray(np.uint8(ADOBE * 255 + 0.5)).save(tmp_path / "a.jpg", quality=100, exif=marks)
    assert np.abs(photo(tmp_path / "a.jpg").values - RAMP).mean() < 0.003


def test_a_png_with_primaries_or_code_points(tmp_path):
    primaries = struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000)
    write_png(tmp_path / "a.png", np.uint16(ADOBE * 65535 + 0.5), 2.2, b"cHRM" + primaries)
    write_png(tmp_path / "b.png", encoded(P3, np.uint16), 1.8, b"cICP" + bytes([12, 13, 0, 1]))
    write_png(tmp_path / "c.png", encoded(P3, np.uint16), None, b"cICP" + bytes([9, 16, 0, 1]))
    for name in ("a.png", "b.png"):
        assert photo(tmp_path / name).values == pytest.approx(RAMP, abs=1e-3)
    with pytest.raises(InputError, match="colour space hdr_rec2020"):
        photo(tmp_path / "c.png")


@pytest.mark.parametrize("gamma", [1, 1.8])
def test_a_grey_profile(tmp_path, gamma):
    profile = b"iCCPgrey\0\0" + zlib.compress(icc_profile((), gamma).tobytes(), 0)
    write_png(tmp_path / "a.png", np.uint16(RAMP[..., 0] ** (1 / gamma) * 65535), None, profile)
    assert photo(tmp_path / "a.png").values[..., 0] == pytest.approx(RAMP[..., 0], abs=1e-3)


def test_an_exr_with_an_interop_id(tmp_path):
    write_tagged(tmp_path / "a.exr", np.float32(RAMP @ TO_AP1.T), colorInteropID="lin_ap1_scene")
    assert photo(tmp_path / "a.exr").values == pytest.approx(RAMP, abs=1e-3)


def write_exr(path, pixels, **fields):
    spec = oiio.ImageSpec(*pixels.shape[1::-1], pixels.shape[2], "float")
    for name, value in fields.items():
        setattr(spec, name, value)
    file = oiio.ImageOutput.create(str(path))
    assert all((file.open(str(path), spec), file.write_image(pixels.copy()), file.close()))


def test_an_exr_is_its_display_window(tmp_path):
    wider = np.pad(RAMP[:-2], ((3, 0), (5, 1), (0, 0)))
    write_exr(tmp_path / "a.exr", wider, x=-5, y=-3, full_width=32, full_height=24)
    assert shot_size(Shot(tmp_path / "a.exr", EYE)) == (32, 24)
    assert np.array_equal(
        photo(tmp_path / "a.exr").values, np.concatenate([RAMP[:-2], 0 * RAMP[:2]])
    )


def test_an_exrs_layers(tmp_path):
    names = [*"RGB", *(f"S{k}.{c}" for k in range(3) for c in "RGB")]
    write_exr(tmp_path / "a.exr", np.dstack([RAMP, 2 * RAMP, -RAMP, RAMP / 2]), channelnames=names)
    for sensor, factor in {"": 1, "s0": 2, "s1": -1, "s2": 0.5}.items():
        assert np.array_equal(photo(tmp_path / "a.exr", sensor=sensor).values, factor * RAMP)
    with pytest.raises(InputError, match="but no s3"):
        photo(tmp_path / "a.exr", sensor="s3")


def test_a_phones_heic(tmp_path):
    tags = exif({34855: (3, "H", [400])})
    file = pillow_heif.from_bytes("RGB", (32, 24), np.uint8(P3 ** (1 / 2.2) * 255 + 0.5).tobytes())
    profile = icc_profile(P3_D50, 2.2).tobytes()
    file.save(tmp_path / "a.HEIC", quality=-1, chroma=444, icc_profile=profile, exif=tags)
    write_tagged(tmp_path / "b.jpg", encoded(RAMP, np.uint8), **{"Exif:ISOSpeedRatings": 100})
    assert np.abs(photo(tmp_path / "a.HEIC").values - RAMP).mean() < 0.004
    assert stops(tmp_path / "a.HEIC", tmp_path / "b.jpg") == pytest.approx([1, -1])
    (tmp_path / "a.HEIC").write_bytes((tmp_path / "a.HEIC").read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        photo(tmp_path / "a.HEIC")


@pytest.mark.parametrize("progressive", [False, True])
@pytest.mark.parametrize("marker", [b"\xff\xd9", b"\xff\xda"])
def test_a_padded_jpeg(tmp_path, marker, progressive):
    path = tmp_path / "a.jpg"
    Image.fromarray(encoded(RAMP, np.uint8)).save(path, progressive=progressive)
    clean = photo(path).values
    path.write_bytes(path.read_bytes().replace(marker, bytes(32) + marker) + bytes(100))
    assert np.array_equal(photo(path).values, clean)


def stops(*paths):
    return [shot.exposure for shot in with_metadata([Shot(path, EYE) for path in paths])]


@pytest.mark.parametrize(("flash", "expected"), [(9, [0, 0]), (16, [1, -1])])
def test_the_shutter_of_a_raw_file_counts_only_without_flash(tmp_path, flash, expected):
    for speed in (50, 200):
        tags = {34665: {33434: (5, "I", [1, speed]), 37385: (3, "H", [flash])}}
        write_dng(tmp_path / f"{speed}.dng", CORNER / 2, NEUTRAL, more=tags)
    assert stops(tmp_path / "50.dng", tmp_path / "200.dng") == pytest.approx(expected)


def test_a_tiffs_iso(tmp_path):
    for iso in (100, 400):
        tags = {262: (3, "H", [1]), 50706: (1, "B", [0] * 4), 34665: {34855: (3, "H", [iso])}}
        write_dng(tmp_path / f"{iso}.tif", CORNER / 2, NEUTRAL, more=tags)
    assert stops(tmp_path / "100.tif", tmp_path / "400.tif") == pytest.approx([-1, 1])


def test_a_raw_file_with_an_unlisted_suffix(tmp_path):
    write_dng(tmp_path / "a.xyz", CORNER / 2, NEUTRAL)
    assert photo(tmp_path / "a.xyz").values[4, 4, 1] == pytest.approx(0.5, abs=2e-3)


def test_a_dngs_lens_correction_is_applied_unless_the_camera_has_that_distortion(tmp_path):
    """The DNG specification: a corrected pixel at radius r is stored at r (1 + k r²)."""
    y, x = np.mgrid[-47.5:48, -63.5:64] / np.hypot(47.5, 63.5)
    stored, radius = np.hypot(x, y), np.hypot(x, y)
    opcode = struct.pack(">6I8d", 1, 1, 0x01030000, 0, 68, 1, 1, -0.1, 0, 0, 0, 0, 0.5, 0.5)
    write_dng(tmp_path / "a.dng", stored**2 / 2, NEUTRAL, more={51022: (7, "B", opcode)})
    eye = replace(EYE, span=1.6, image_size=(128, 96))
    for lens, expected in ((None, radius - 0.1 * radius**3), (Lens((-0.1, 0, 0, 0)), stored)):
        found = read_photo(
            Shot(tmp_path / "a.dng", replace(eye, lens=lens), balance=(2, 1, 1 / 0.7))
        )
        assert np.abs(found.values[..., 1] - expected**2 / 2)[2:-2, 2:-2].max() < 3e-3


@pytest.mark.parametrize(("twin", "turned"), [(None, True), (1, True), (3, False)])
def test_a_raw_file_is_the_way_up_that_the_reconstruction_saw(tmp_path, twin, turned):
    write_dng(tmp_path / "a.dng", CORNER / 2, NEUTRAL, orientation=3)
    if twin:
        write_tagged(tmp_path / "a.JPG", np.uint8(CORNER)[..., None], Orientation=twin)
    found = read_photo(shot := Shot(tmp_path / "a.dng", RECONSTRUCTED))
    assert (found.values[4, 4, 1] < 0.1) == turned
    assert bool([*remarks(shot, found)]) == (twin is None)


@pytest.mark.parametrize("camera", [EYE, RECONSTRUCTED])
@pytest.mark.parametrize("tag", range(1, 9))
def test_a_mask_with_its_photos_tag_covers_the_same_pixels(tmp_path, tag, camera):
    for name in ("a.tif", "mask.tif"):
        write_tagged(tmp_path / name, np.uint8(255 * CORNER)[..., None], Orientation=tag)
    found = read_photo(Shot(tmp_path / "a.tif", camera, mask=tmp_path / "mask.tif"))
    assert np.array_equal(found.used, found.values > 0.5)


def test_a_cut_out_is_a_mask_by_its_alpha(tmp_path):
    write_image(tmp_path / "a.exr", RAMP)
    left = np.arange(32) < np.full((24, 1), 16)
    for colors in (encoded(RAMP, np.uint8), np.zeros((24, 32, 3), np.uint8)):
        write_image(tmp_path / "mask.png", np.dstack([colors, np.uint8(255 * left)]))
        assert (photo(tmp_path / "a.exr", mask=tmp_path / "mask.png").used[..., 0] == left).all()
    write_image(tmp_path / "mask.png", encoded(RAMP, np.uint8))
    with pytest.raises(InputError, match="is in colour"):
        photo(tmp_path / "a.exr", mask=tmp_path / "mask.png")


def test_an_undistorted_model_with_the_original_photos_is_named(tmp_path):
    write_image(tmp_path / "a.exr", RAMP)
    with pytest.raises(InputError, match="undistorted"):
        shot_size(Shot(tmp_path / "a.exr", replace(EYE, image_size=(36, 27))))


def mosaics(folder, *frames):
    shots = []
    for k, frame in enumerate(frames):
        shots.append(Shot(folder / f"{k}.tif", EYE, sensor="mosaic"))
        write_image(shots[-1].photo, frame)
    return list(map(read_photo, with_metadata(shots)))


def test_a_jobs_mosaics_share_one_range(tmp_path):
    frames = [np.uint16(RAMP[..., 0] * peak) for peak in (4000, 60_000)]
    for found, frame in zip(mosaics(tmp_path, *frames), frames, strict=True):
        assert found.values[..., 0] == pytest.approx(frame / 65535)


@pytest.mark.parametrize(("top", "kind"), [(1023, "u2"), (4095, "u2"), (16383, "u2"), (1, "f4")])
def test_clipping_shows_despite_a_hot_pixel(tmp_path, top, kind):
    light = np.linspace(0, 1.25, 64 * 96).reshape(64, 96)
    frame = (light.clip(max=1) * top).astype(kind)
    frame[0, 0] = 3 * top
    (found,) = mosaics(tmp_path, frame)
    assert found.clipped[light >= 1].all()
    assert not found.clipped[1:][light[1:] < 0.98].any()
    assert found.values[-1, -1, 0] == pytest.approx(1)
