"""Where no photo shows a material, it stays as the artist had it.

A constant says nothing about an object's hidden side, so there the filling stays. An object that
is in no photo at all keeps its constants too.
"""

import numpy as np

from ..model.job import Job
from ..model.scene import Array, Layers, Material, Scene, Texture
from ..photos.resampling import interpolated
from ..tracing.materials import resampled
from .filling import fill
from .fit import SEEN
from .placeholders import is_baked_photo
from .problem import Problem

_POINTS = 200_000
"""On each mesh, for finding its texels."""


def keep_unseen(layers: Layers, given: Job, problem: Problem, seen: Array) -> Layers:
    """`seen` is `Fit.seen`. A map of automatic size grows to that of an image that it keeps."""
    materials, settings = {m.key: m for m in reversed(given.scene.materials)}, problem.job.settings
    for key, maps in layers.items():
        side = min(problem.plan.sizes[key], problem.plan.resolved.get(key) or np.inf)
        shown = _grown(problem.atlas.squares(seen)[key], int(side))
        elsewhere = _other_objects(given.scene, key, shown)
        for name in settings.maps:
            texture, size = _own(materials[key], name), len(maps[name])
            kept = (1 - shown) * (elsewhere if texture.is_constant or texture.own_layout else 1)
            if kept.any():
                if not settings.size:
                    size = max(size, min(max(texture.pixels.shape[:2]), settings.effort.side))
                found, share = (interpolated(one, (size, size)) for one in (maps[name], kept))
                own = resampled(texture, size, materials[key].tile)[..., : found.shape[2]]
                maps[name] = found + (own - found) * share
    return layers


def _own(material: Material, name: str) -> Texture:
    if name == "albedo" and material.albedo.is_constant and is_baked_photo(material.emission):
        return material.emission
    texture: Texture = getattr(material, name)
    return texture


def _grown(seen: Array, side: int) -> Array:
    """At this size, and a texel wider all round, which gives each UV island its margin."""
    for _ in range(2):
        seen = np.maximum.reduceat(seen, np.arange(side) * len(seen) // side)
        framed = np.concatenate([seen[:1], seen, seen[-1:]])
        seen = np.maximum.reduce([framed[:-2], seen, framed[2:]]).swapaxes(0, 1)
    return seen


def _other_objects(scene: Scene, key: str, shown: Array) -> Array:
    """1 on and around the texels of the meshes that no photo shows, and 0 on the others'."""
    own = np.array([material.key == key for material in scene.materials])
    layouts = [uvs for mesh in scene.meshes if len(uvs := mesh.uvs[own[mesh.materials]])]
    hidden, covered = np.zeros((2, *shown.shape), np.float32)
    random, count = np.random.default_rng(0), max(_POINTS // len(layouts), 100)
    for uvs in layouts if len(layouts) > 1 else ():
        corners = uvs[random.integers(len(uvs), size=count)]
        u, v = np.einsum("nc,nca->an", random.dirichlet([1, 1, 1], count), corners)
        at = tuple((x % 1 * len(shown)).astype(int) % len(shown) for x in (-v, u))
        covered[at] = 1
        hidden[at] = np.quantile(shown[at], 0.75) < SEEN
    return fill(hidden, covered)
