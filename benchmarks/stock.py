"""Mitsuba's own unpolarized `prb`, on the same meshes and lamps, and without the filters."""

from collections.abc import Callable, Sequence
from itertools import count
from math import degrees
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from dppt.dppt_addon.model.scene import Array, Lamp, Material, Mesh, Scene
from dppt.dppt_addon.model.shots import Shot


def prb_gradient(
    scene: Scene,
    shots: Sequence[Shot],
    size: tuple[int, int],
    paths: int,
    depth: int,
    roulette: bool = True,
    with_image: bool = True,
) -> Callable[[], object]:
    """A function that differentiates the first shot by the albedo of the material Target."""
    camera, bsdfs = shots[0].camera, [_bsdf(material) for material in scene.materials]
    left, right, _, _ = camera.frame(*size)
    film = {"type": "hdrfilm", "width": size[0], "height": size[1], "rfilter": {"type": "box"}}
    fov = degrees(2 * np.arctan((right - left) / 2))
    parts: dict[str, Any] = {
        "type": "scene",
        "integrator": {"type": "prb", "max_depth": depth, "rr_depth": 2 if roulette else depth},
        "sensor": {
            "type": "perspective",
            "fov": fov,
            "to_world": facing(camera.pose),
            "film": film,
        },
        **{f"bsdf{k}": bsdf for k, bsdf in enumerate(bsdfs)},
        **{f"lamp{k}": lamp(one) for k, one in enumerate(shots[0].lamps)},
        **{f"mesh{k}": mesh(m, bsdfs[m.materials[0]]) for k, m in enumerate(scene.meshes)},
    }
    if scene.world.radiance.any():
        parts["world"] = {"type": "constant", "radiance": float(scene.world.radiance.mean())}
    loaded, seeds = mi.load_dict(parts, optimize=False), count()
    parameters = mi.traverse(loaded)
    target = [material.name for material in scene.materials].index("Target")
    albedo = parameters[key := f"bsdf{target}.base_color.data"]
    dr.enable_grad(albedo)
    parameters.update({key: albedo})

    def run() -> object:
        image = dr.ones(mi.TensorXf, (size[1], size[0], 3))
        if with_image:
            with dr.suspend_grad():
                image = mi.render(loaded, spp=paths, seed=next(seeds))
        loaded.integrator().render_backward(loaded, parameters, image, seed=next(seeds), spp=paths)
        return np.array(dr.grad(parameters[key]))

    return run


def _bsdf(material: Material) -> mi.BSDF:
    pixels = material.albedo.pixels
    pixels = np.tile(pixels, (64, 64, 1)) if material.albedo.is_constant else pixels
    color = {"type": "bitmap", "bitmap": mi.Bitmap(pixels), "raw": True}
    return mi.load_dict(
        {
            "type": "principled",
            "base_color": color
            if material.name == "Target"
            else {"type": "rgb", "value": pixels[0, 0].tolist()},
            "roughness": float(material.roughness.pixels.mean()),
        }
    )


def lamp(lamp: Lamp) -> dict[str, Any]:
    point = {
        "type": "point",
        "to_world": facing(lamp.pose),
        "intensity": lamp.power[1] / 4 / np.pi,
    }
    angle = degrees(lamp.cone / 2)
    spot = {"type": "spot", "cutoff_angle": angle, "beam_width": angle - 0.01}
    return point | spot if lamp.kind == "SPOT" else point


def mesh(mesh: Mesh, bsdf: mi.BSDF) -> mi.Mesh:
    properties, corners = mi.Properties(), mesh.triangles.size
    properties["bsdf"] = bsdf
    found = mi.Mesh(mesh.name, corners, corners // 3, properties, True, True)
    parameters = mi.traverse(found)
    parameters["vertex_positions"] = mesh.vertices[mesh.triangles].ravel()
    parameters["vertex_texcoords"] = mesh.uvs.ravel()
    parameters["faces"] = np.arange(corners, dtype=np.uint32)
    parameters.update()
    parameters.update({"vertex_normals": mesh.normals.ravel()})  # New positions would reset them.
    return found


def facing(pose: Array) -> mi.ScalarTransform4f:
    return mi.ScalarTransform4f((pose * (-1, 1, -1, 1)).tolist())
