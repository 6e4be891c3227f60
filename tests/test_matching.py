"""From a folder of photos to a shot list."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from captures import TILE
from models import ball, camera, linear, point_lamp, pose, shot, traced

from dppt.dppt_addon.capture.matching import Studio, alternated, completed, match, photos_in
from dppt.dppt_addon.photos.files import write_image
from dppt.dppt_addon.photos.highlights import glare

STUDIO = Studio(
    ("Front", "IMG_120.jpg", "Cam"), "Flash", {"Flash": True, "Light3": True}, {"a.tif": "Cam"}
)


@pytest.mark.parametrize(
    ("name", "camera", "analyzer"),
    [
        ("front_Cross.JPG", "Front", "cross"),
        ("Front-par.CR3", "Front", "parallel"),
        ("Front_045.png", "Front", "45"),
        ("Front_s2.exr", "Front", "s2"),
        ("Front_mosaic-color.png", "Front", "mosaic-color"),
        ("parallel/IMG_120.exr", "IMG_120.jpg", "parallel"),
        ("IMG_120.png", "IMG_120.jpg", ""),
        ("A.dng", "Cam", ""),
        ("DSC_090.png", "", ""),
        ("x_a060.exr", "", "60"),
        ("x_60deg.exr", "", "60"),
    ],
)
def test_a_photos_name_gives_its_camera_and_analyzer(name, camera, analyzer):
    (row,) = match([Path(name), Path("notes.txt"), Path("._hidden.png")], STUDIO)
    assert (row.camera, row.analyzer, row.light) == (camera, analyzer, "Flash")


@pytest.mark.parametrize(
    "mask",
    [
        "images/Front.jpg.mask.png",
        "masks/Front.jpg.png",
        "images/_mask/Front.png",
        "images/front_mask.png",
    ],
)
def test_masks_as_photogrammetry_tools_name_them(tmp_path, mask):
    for name in ("images/Front.jpg", "images/Cam.jpg", mask):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    for folder in (tmp_path, tmp_path / "images"):
        assert [row.mask for row in match(photos_in(folder), STUDIO)] == [None, tmp_path / mask]


def test_a_raw_file_is_preferred_to_the_jpeg_beside_it():
    assert [row.photo.name for row in match(map(Path, ["Cam.JPG", "Cam.NEF"]), STUDIO)] == [
        "Cam.NEF"
    ]


def test_a_pair_shares_the_camera_that_one_of_them_has():
    rows = match(
        map(Path, ["v1_cross.jpg", "v1_par.jpg"]), Studio(("v1_cross.jpg", "v2_cross.jpg"))
    )
    assert [row.camera for row in rows] == ["v1_cross.jpg"] * 2


def test_a_name_can_give_the_light():
    rows = match(map(Path, ["light3_060.exr", "light30_a0.exr"]), STUDIO)
    assert [(row.light, row.analyzer) for row in rows] == [("Light3", "60"), ("Flash", "0")]


def test_the_views_of_one_animated_camera_take_the_frames_in_order():
    files = [Path(f"{folder}/t{k}.jpg") for folder in ("cross", "parallel") for k in (10, 9)]
    rows = match(files, Studio(("Camera",), frames=range(5, 7)))
    assert [(row.photo.stem, row.frame) for row in rows] == [("t9", "5")] * 2 + [("t10", "6")] * 2


def test_what_was_not_matched_or_was_assumed_is_named():
    studio = replace(STUDIO, lights={"Flash": False})
    rows, account = completed(
        match(map(Path, ["Front_cross.jpg", "Cam.jpg", "Back.jpg"]), studio), studio
    )
    assert [(row.used, row.light_polarizer) for row in rows] == [
        (False, ""),
        (True, ""),
        (True, "0"),
    ]
    assert account[0] == "Matched 2 of 3 photos: 2 cameras, 1 light, 1 cross."
    assert [line.split(": ")[-1] for line in account[1:3]] == ["Back.jpg.", "Cam.jpg."]
    assert "taken to be at 0°" in account[3]


@pytest.mark.parametrize(
    ("angles", "expected"),
    [((90, 0), ["cross", "parallel"]), ((0, 90), ["parallel", "cross"]), ((90, 90), ["", ""])],
)
def test_alternating_photos_are_told_apart_by_their_highlights(tmp_path, angles, expected):
    scene, files = replace(TILE, meshes=(ball(),)), []
    for turn in range(4):
        eye = camera(pose((4 * np.cos(turn), 4 * np.sin(turn), 1), up=(0, 0, 1)))
        for angle in angles:
            photo = traced(
                scene,
                shot(eye, [point_lamp(eye.pose, 20, filter=linear(0))], linear(angle)),
                (48, 48),
            )[1]
            files.append(tmp_path / f"IMG_{len(files) + 7}.exr")
            write_image(files[-1], np.float32(photo * (1 + len(files) % 3)))  # Automatic exposure.
    studio = replace(STUDIO, cameras=tuple(file.name for file in files[::2]))
    rows = alternated(match(files, studio), list(map(glare, files)), studio)
    assert [row.analyzer for row in rows] == expected * 4
    assert rows[3].camera == ("IMG_9.exr" if expected[0] else "")
