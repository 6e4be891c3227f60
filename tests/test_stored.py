"""What users stored with each format must open whole. These files are never written again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import bpy
import numpy as np
import pytest
from commanding import COLOR, dppt

from dppt.dppt_addon.blender.properties import FORMAT, filter_of, settings_of
from dppt.dppt_addon.blender.shots import rows_of
from dppt.dppt_addon.capture.shot_list import Row
from dppt.dppt_addon.inverse.calibration.migration import from_format_1
from dppt.dppt_addon.jobs import folder as job_folders
from dppt.dppt_addon.jobs.journal import Journal
from dppt.dppt_addon.model.scene import Filter
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.photos.files import read_image

STORED = Path(__file__).with_name("stored")
SETTINGS = Settings(
    materials=("Paint",),
    solve=("albedo", "roughness", "auto", "exposure"),
    quality="final",
    size=8,
    device="cpu",
    storage="png",
    curve="linear",
    mosaic="turned-right",
    seed=7,
    depth=4,
    replay="exact",
    interval=2,
    epsilon=0.0010000000474974513,
)


def test_each_format_has_its_stored_file():
    assert (STORED / f"scene-{FORMAT}.blend").is_file()
    assert (STORED / f"job-{job_folders.FORMAT}.zip").is_file()


def test_a_scene_of_format_1(addon):
    bpy.ops.wm.open_mainfile(filepath=str(STORED / "scene-1.blend"))
    scene, photos = bpy.context.scene, STORED / "photos"
    assert (scene.dppt.format, scene.dppt.out, settings_of(scene)) == (1, "//maps", SETTINGS)
    assert [filter_of(scene.objects[name]) for name in ("Camera", "L0", "Plate")] == [
        Filter("LINEAR", 0.5, 0.75, 1 / 500, pytest.approx(Filter.retardance)),
        Filter("LINEAR", 0.25, retardance=pytest.approx(Filter.retardance)),
        Filter("RETARDER", retardance=3),
    ]
    assert scene.camera.data.dppt.radial[0] == 0.125
    assert rows_of(scene)[3:] == [
        Row("Shot 4", photos / "1parallel.exr", "Camera", "parallel", "L1", exposure="0.5"),
        Row(
            "Shot 5", photos / "spare.exr", "", "", "L0", "45", photos / "mask.png", "", "3", False
        ),
    ]


def test_a_scene_of_format_2(addon):
    bpy.ops.wm.open_mainfile(filepath=str(STORED / "scene-2.blend"))
    scene = bpy.context.scene
    assert settings_of(scene) == replace(SETTINGS, solve=(*SETTINGS.solve, "camera"))
    assert (scene.dppt.format, scene.dppt.diffuse_polarization) == (2, 0.96875)
    assert rows_of(scene)[4].pose == "1 2 3 0.5 0 0"


@pytest.mark.parametrize("number", [1, 2])
def test_a_half_solved_job_goes_on_and_is_written_back(tmp_path, number):
    shutil.unpack_archive(STORED / f"job-{number}.zip", tmp_path)
    settings = job_folders.load_job(tmp_path / "job").settings
    assert replace(settings, solve=settings.solve[:4]) == SETTINGS
    said = dppt("optimize", STORED / f"scene-{number}.blend", "--out", tmp_path, "--resume")
    assert "Resuming" in said
    assert "Calibrating" not in said
    albedo = read_image(tmp_path / "Paint_albedo.exr")[0]
    assert albedo.mean(axis=(0, 1), dtype=float) == pytest.approx(COLOR, abs=0.01)


@pytest.mark.parametrize("entry", ["calibrated", "round"])
def test_a_calibration_of_format_1_is_gone_on_from(tmp_path, entry):
    """Both entries of the stored job hold the same corrections, the second without their keys."""
    shutil.unpack_archive(STORED / "job-1-calibrating.zip", tmp_path)
    journal = Journal(tmp_path / "job" / "progress")
    changes, maps = (
        json.loads(journal.read("calibrated")["changes"].item()),
        journal.read(entry)["maps"],
    )
    journal.forget(*{"calibrated", "round"} - {entry})
    state = from_format_1(journal, job_folders.load_job(tmp_path / "job"))
    assert {key[0] for key, _ in changes} >= {"gain", "exposure", "analyzer"}
    assert state.origin.changes == {tuple(key): value for key, value in changes}
    assert (np.array(state.maps) == maps).all()


def test_newer_formats_are_refused_and_kept(scene, tmp_path):
    scene.dppt.format = FORMAT + 1
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "newer.blend"))
    assert "newer DPPT" in dppt("render", tmp_path / "newer.blend", "--out", tmp_path, status=2)
    shutil.unpack_archive(STORED / "job-1.zip", tmp_path)
    path = tmp_path / "job" / "job.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": job_folders.FORMAT + 1}))
    assert "newer DPPT" in dppt("solve", tmp_path, status=2)
    assert (tmp_path / "job" / "progress" / "refinement.npz").is_file()
