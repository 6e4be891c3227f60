"""Each feature's seconds, on a small input and on a large one. It needs Blender's module."""

import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from metering import metered
from models import camera

import dppt
from dppt.dppt_addon.blender.export import export_scene
from dppt.dppt_addon.blender.pipeline import view_job
from dppt.dppt_addon.blender.rig import add_flash
from dppt.dppt_addon.blender.write_back import pack_map, write_back
from dppt.dppt_addon.jobs.outputs import write_maps
from dppt.dppt_addon.jobs.run import Order, Run
from dppt.dppt_addon.model.scene import Material, Scene
from dppt.dppt_addon.model.settings import MAPS, Settings
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import write_image
from dppt.dppt_addon.photos.measurements import read_photo, reduced
from dppt.dppt_addon.photos.resampling import interpolated

SMALL = {"rings": 16, "photos": 8, "side": 512, "map": 256}
LARGE = {"rings": 500, "photos": 400, "side": 4896, "map": 4096}
Work = Iterator[tuple[str, Callable[[], object]]]


def features(full: bool, out: Path) -> Iterator[dict[str, Any]]:
    """Large is a million triangles, 400 photos or frames, 24 megapixels, or 4096² maps."""
    dppt.register()
    times: dict[str, list[float]] = {}
    try:
        for sizes in (SMALL, LARGE):
            with tempfile.TemporaryDirectory() as folder:
                for work in (_files, _operators, _commands):
                    for name, run in work(sizes, Path(folder)):
                        began = time.perf_counter()
                        run()
                        times.setdefault(name, []).append(time.perf_counter() - began)
    finally:
        dppt.unregister()
    yield from ({"Feature": name, "Small": a, "Large": b} for name, (a, b) in times.items())


def _files(sizes: dict[str, int], folder: Path) -> Work:
    noise = np.random.default_rng(0).random((256, 256, 3), np.float32)
    picture, shot = (
        interpolated(noise, (sizes["side"],) * 2),
        Shot(folder / "a.jpg", camera(np.eye(4))),
    )
    write_image(shot.photo, (picture * 255).astype(np.uint8))
    yield "Reading a JPEG", lambda: reduced(read_photo(shot), 4)
    mosaic = replace(shot, photo=folder / "a.tif", sensor="mosaic-color")
    write_image(mosaic.photo, (picture[..., 0] * 4095).astype(np.uint16))
    yield "Reading a mosaic", lambda: reduced(read_photo(mosaic), 4)
    maps = {"Paint": dict.fromkeys((*MAPS, "confidence"), interpolated(noise, (sizes["map"],) * 2))}
    yield (
        "Writing maps",
        lambda: write_maps(maps, Scene(materials=(Material("Paint"),)), folder, ".exr"),
    )


def _operators(sizes: dict[str, int], folder: Path) -> Work:
    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    scene, count, photos = bpy.context.scene, sizes["photos"], folder / "photos"
    bpy.ops.mesh.primitive_grid_add(
        x_subdivisions=sizes["rings"] * 2, y_subdivisions=sizes["rings"]
    )
    mesh, paint = bpy.context.object, bpy.data.materials.new("Paint")
    mesh.data.materials.append(paint)
    photos.mkdir()
    (folder / "cameras.txt").write_text("1 SIMPLE_RADIAL 256 256 300 128 128 -0.1\n")
    images = (f"{k} 0.2 1 0 0 {k / count} 0 3 1 v{k}.jpg\n\n" for k in range(count // 2))
    (folder / "images.txt").write_text("".join(images))
    (folder / "points3D.txt").write_text(
        "".join(f"{k} {k / 500} 0 0 0 0 0 1\n" for k in range(500))
    )
    yield "Importing COLMAP", lambda: bpy.ops.dppt.import_colmap(directory=str(folder))
    add_flash(scene.collection, scene.camera, 3)
    for k in range(count):
        (photos / f"v{k // 2}_{('cross', 'par')[k % 2]}.jpg").touch()
    yield "Matching a folder", lambda: bpy.ops.dppt.load_shots(filepath=str(photos))
    scene.dppt.shots.clear()
    yield "Exporting", lambda: export_scene(bpy.context)
    for task in ("preview the view", "preview the view's gradient"):
        run = Run(Order(task, watched=True), view_job(bpy.context, [], Settings(("Paint",))))
        yield task.capitalize(), partial(_wait, run)
    yield "Remove Glare", lambda: bpy.ops.dppt.remove_glare()
    bpy.ops.wm.save_as_mainfile(filepath=str(folder / "scene.blend"))
    for frame in (1, count):
        mesh.rotation_euler.z = frame
        mesh.keyframe_insert("rotation_euler", frame=frame)
    yield "Exporting a turntable", lambda: export_scene(bpy.context, range(1, count + 1))

    def write() -> None:
        write_back(scene, {"Paint": {name: folder / f"Paint_{name}.exr" for name in MAPS}}, {})
        for name in MAPS:
            pack_map("Paint", name)

    yield "Writing back", write
    nodes = paint.node_tree.nodes
    noise, shader = nodes.new("ShaderNodeTexNoise"), nodes["Principled BSDF"]
    paint.node_tree.links.new(noise.outputs[0], shader.inputs["Metallic"])
    yield "Exporting with a bake", lambda: export_scene(bpy.context)


def _wait(run: Run) -> None:
    run.start()
    run.outcome()


def _commands(sizes: dict[str, int], folder: Path) -> Work:
    def command(*words: object) -> Callable[[], object]:
        return lambda: metered(("-m", "dppt", *words))

    scene = folder / "scene.blend", "--out", folder / "out", "--spp", 16
    yield "`dppt doctor`", command("doctor")
    yield "`dppt render`", command("render", *scene)
    yield (
        "`dppt derivative`",
        command("derivative", *scene, "--by", "roughness", "--material", "Paint"),
    )
    (photo,) = (path for path in (folder / "out").glob("*.exr") if "derivative" not in path.name)
    (folder / "shots.csv").write_text(f"photo\nout/{photo.name}")
    files = folder / "scene.blend", "--shots", folder / "shots.csv", "--out", folder / "fit"
    inputs = *files, "--material", "Paint"
    yield "`dppt gradient`", command("gradient", *inputs, "--spp", 16)
    hybrid = "--replay", "hybrid", "--depth", 64
    yield "The same by hybrid replay", command("gradient", *inputs, "--spp", 16, *hybrid)
    yield "`dppt export`", command("export", *inputs)
    draft = "optimize", *inputs, "--quality", "draft"
    yield "`dppt optimize`, a draft with its report", command(*draft)
    yield "The same for the shape", command(*draft, "--solve", "shape")
