"""The paper's experiments on recovery: filter angles, maps and shape."""

import math
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import drjit as dr
import numpy as np
import sets
from models import camera, linear, material, point_lamp, pose, shot, traced, uniform
from solids import icosphere, solid

from dppt.dppt_addon.common.color import LUMINANCE
from dppt.dppt_addon.inverse.corrections import corrected, findings
from dppt.dppt_addon.model.calibration import Calibration, Key
from dppt.dppt_addon.model.job import Job
from dppt.dppt_addon.model.result import Result
from dppt.dppt_addon.model.scene import Array, Filter, Material, Mesh, Scene
from dppt.dppt_addon.model.settings import MAPS, Settings
from dppt.dppt_addon.model.shots import Shot
from dppt.dppt_addon.photos.files import write_image
from dppt.dppt_addon.photos.pictures import as_bytes, displayed
from dppt.dppt_addon.photos.resampling import resized
from dppt.dppt_addon.tracing.device_scene import DeviceScene
from dppt.dppt_addon.tracing.glare import least_glare
from dppt.dppt_addon.tracing.paths import first_hit
from dppt.dppt_addon.tracing.views import Pixels, group

Row = dict[str, Any]


def solved(scene: Scene, shots: tuple[Shot, ...], seconds: float, **settings: Any) -> Result:
    """From plain values for the maps that are solved."""
    chosen, plain = Settings(("Target",), **settings), material(albedo=0.5)
    target: Material = replace(
        scene.materials[0], **{name: getattr(plain, name) for name in chosen.maps}
    )
    job = Job(replace(scene, materials=(target, *scene.materials[1:])), shots, chosen)
    return sets.recovered(job, time.time() + seconds)


def unpolarized(shots: list[Shot]) -> list[Shot]:
    """As many photos from the same places, with no filter anywhere."""
    return [
        shot(one.camera, [replace(a, filter=Filter()) for a in one.lamps], Filter())
        for one in shots
    ]


def angles(full: bool, out: Path) -> Iterator[Row]:
    """Removing glare, and finding a filter that is 25° off while the maps are solved too."""
    scene, (one,) = sets.kitchen(64)
    found = math.degrees(least_glare(Job(scene, (one,), Settings()), (0.25, 0.5, 1, 1))[0])

    def glare(degrees: float) -> float:
        photo = traced(scene, shot(one.camera, one.lamps, linear(degrees)), (64, 64), 256)[1]
        return float((photo[:32, 16:] @ LUMINANCE).mean())

    rough = min(range(0, 180, 5), key=glare)
    best = min(rough + np.arange(-3, 3, 0.1), key=glare)
    yield {"Task": "Glare", "Found": found, "Right": best, "Error in degrees": abs(found - best)}

    size, side = (256, 512) if full else (48, 96)
    for task, (scene, shots), name in (
        ("A sheet", sets.cornell_box(size), "Sheet"),
        ("A flash's polarizer", sets.bust(size), "Lamp"),
        ("The analyzer", sets.bust(size), "Camera"),
    ):
        with tempfile.TemporaryDirectory() as folder:
            job = Job(scene, sets.photographed(scene, shots, Path(folder), side, 256), Settings())
            owners: list[str | int] = [*range(len(shots))] if name == "Camera" else [name]
            quantity = {"Sheet": "sheet", "Lamp": "polarizer", "Camera": "analyzer"}[name]
            wrong = corrected(
                job, Calibration({Key(quantity, o): math.radians(25) for o in owners})
            )
            result = solved(
                wrong.scene, wrong.shots, 60, solve=(*MAPS, "polarizer"), size=size, quality="draft"
            )
        turns = findings(result)["turns"]
        error = max(abs(turn + 25 * (owner == name)) for owner, turn in turns.items())
        yield {"Task": task, "Found": turns[name], "Right": -25.0, "Error in degrees": error}


def maps(full: bool, out: Path) -> Iterator[Row]:
    """Root mean square error of the solved maps, with and without filters, in the same time."""
    size, side, seconds = (1024, 1024, 600) if full else (64, 128, 25)
    pictures = []
    for build, names, paths, zoom in (
        (sets.veach_plates, ("albedo", "roughness"), 256, 3),
        (sets.living_room, ("albedo",), 1024, 1),
        (sets.bust, ("albedo", "normal"), 64, 1),
    ):
        (scene, shots), errors = build(size), []
        truth = {name: getattr(scene.materials[0], name).pixels for name in names}
        found = []
        for own in (unpolarized(shots), shots):
            with tempfile.TemporaryDirectory() as folder:
                taken = sets.photographed(scene, own, Path(folder), side * zoom, paths)
                found.append(
                    solved(scene, taken, seconds, solve=names, size=size, quality="final").maps[
                        "Target"
                    ]
                )
        seen = found[0]["confidence"].any(axis=2) & found[1]["confidence"].any(axis=2)
        for one in found:
            errors.append(
                np.mean([np.square(one[n] - truth[n])[seen].mean() for n in names]) ** 0.5
            )
        pictures.append([displayed(one["albedo"]) for one in (truth, *found)])
        yield {
            "Scene": build.__name__,
            "Unpolarized": errors[0],
            "Polarized": errors[1],
            "Ratio": errors[1] / errors[0],
        }
    _save(out / "maps.jpg", pictures)


def gloss(full: bool, out: Path) -> Iterator[Row]:
    """The living room's albedo error, with a polished floor and with its gloss misjudged.

    The last row's one photo from each place is taken through a filter that passes the glare. There,
    the unpolarized fit has those same photos, and knows only how much the filters dim.
    """
    size, side, seconds = (1024, 1024, 600) if full else (48, 80, 15)
    room, shots = sets.living_room(size)
    floor, wall = room.materials
    polished = material(albedo=floor.albedo.pixels, roughness=0.1, specular=1)
    misjudged = material(albedo=floor.albedo.pixels, roughness=0.1, specular=0.5)
    for name, taken_for, ignored in (
        ("Polished", polished, False),
        ("Polished, and taken for half as reflective", misjudged, False),
        ("Polished, with the filters ignored", polished, True),
    ):
        true, stated = (replace(room, materials=(own, wall)) for own in (polished, taken_for))
        errors = []
        for is_polarized in (False, True):
            own = shots[::2] if ignored else shots if is_polarized else unpolarized(shots)
            with tempfile.TemporaryDirectory() as folder:
                taken = sets.photographed(true, own, Path(folder), side, 1024)
                if ignored and not is_polarized:
                    pairs = zip(unpolarized(own), taken, strict=True)
                    taken = tuple(replace(s, photo=t.photo, exposure=-2) for s, t in pairs)
                found = solved(stated, taken, seconds, solve=("albedo",), size=size).maps["Target"]
            seen = found["confidence"].any(axis=2)
            errors.append(np.square(found["albedo"] - floor.albedo.pixels)[seen].mean() ** 0.5)
        yield {
            "Floor": name,
            "Unpolarized": errors[0],
            "Polarized": errors[1],
            "Ratio": errors[1] / errors[0],
        }


def shapes(full: bool, out: Path) -> Iterator[Row]:
    """From a sphere and one view. Chamfer distance, and mean normal error where the camera sees."""
    points, faces = icosphere(5 if full else 4)
    x, y, z = points.T
    radii = {
        "Pear": 0.85 + 0.22 * z * z - 0.25 * np.sin(2 * z) * (1 - z * z),
        "Die": 0.72 * (np.abs(points @ pose((1, 2, 1.5))[:3, :3]) ** 5).sum(axis=1) ** -0.2,
        "Knobs": 0.9 + 0.12 * (np.sin(5 * x) + np.sin(4 * z + 1)) * np.cos(3 * y),
        "Egg": (np.square(points @ pose((1, -1, 2))[:3, :3]) @ (1.6, 1.6, 0.8)) ** -0.5,
        "Apple": 0.95 - 0.3 * np.exp(-8 * (1 + 0.7 * y - 0.7 * z)) - 0.1 * z * z,
        "Gem": 1.1 * (np.abs(points @ pose((2, 1, 1))[:3, :3]) ** 1.4).sum(axis=1) ** (-1 / 1.4),
        "Pumpkin": 0.92 - 0.15 * z * z + 0.05 * np.cos(7 * np.arctan2(y, x)) * (1 - z * z),
    }
    eye, pictures = camera(pose((0, -5, 0), up=sets.UP), 0.55), []
    lamp = point_lamp(pose((1.5, -4.5, 1.5), up=sets.UP), 40, filter=linear(0))
    shots = [shot(eye, [lamp], linear(angle)) for angle in (0, 45, 90, 135)]
    start = Scene(
        (solid(0.9 * points, faces),), (material(albedo=0.4, roughness=0.45),), world=uniform(0.1)
    )
    for name, radius in radii.items():
        target, row = solid(points * radius[:, None], faces), {"Mesh": name}
        meshes = [target]
        for label, own in (("Unpolarized", unpolarized(shots)), ("Polarized", shots)):
            with tempfile.TemporaryDirectory() as folder:
                taken = sets.photographed(
                    replace(start, meshes=(target,)), own, Path(folder), 192 if full else 96, 64
                )
                result = solved(
                    start, taken, 600 if full else 30, solve=("shape",), depth=3, quality="final"
                )
            meshes.append(solid(start.meshes[0].vertices + result.shapes["Solid"], faces))
            distance, degrees = (
                chamfer(meshes[-1], target),
                normal_error(meshes[-1], target, eye.pose),
            )
            row[label] = f"{distance:.4f}, {degrees:.1f}°"
        pictures.append([_normals(mesh, eye.pose)[0] for mesh in meshes])
        yield row
    _save(out / "shapes.jpg", [[as_bytes(image / 2 + 0.5) for image in row] for row in pictures])


def chamfer(one: Mesh, other: Mesh) -> float:
    """The mean distance from a vertex to the nearest of the other mesh's, both ways."""
    a, b = one.vertices, other.vertices
    squares = np.square(a).sum(1)[:, None] + np.square(b).sum(1) - 2 * a @ b.T
    return float(np.mean([np.sqrt(squares.min(axis=axis).clip(0)).mean() for axis in (0, 1)]))


def normal_error(one: Mesh, other: Mesh, eye: Array) -> float:
    (first, shown), (second, also) = _normals(one, eye), _normals(other, eye)
    return float(
        np.degrees(np.arccos((first * second).sum(axis=2).clip(-1, 1)))[shown & also].mean()
    )


def _normals(mesh: Mesh, eye: Array) -> tuple[Array, Array]:
    """As the camera sees them, in its own axes, and where it sees the mesh."""
    device_scene = DeviceScene.build(
        Scene((mesh,), (material(),)), group([shot(camera(eye, 0.55))], [(192, 192)]), 2
    )
    centres = Pixels.grid(0, 192, range(192)).centres()
    hit, distance = first_hit(
        device_scene, device_scene.cameras.camera_ray(centres.view, centres.corner)
    )
    normal = dr.select(
        dr.isfinite(distance), dr.normalize(device_scene.geometry.point(hit).normal), 0
    )
    image = np.array(normal).T.reshape(192, 192, 3) @ eye[:3, :3]
    return image, image.any(axis=2)


def _save(path: Path, rows: list[list[Array]]) -> None:
    write_image(
        path, np.vstack([np.hstack([resized(one, (192, 192)) for one in row]) for row in rows])
    )
