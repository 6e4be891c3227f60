"""UDIM tiles. Each becomes a material of its own, with its own square of texels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..model.scene import Array, Material, Mesh, Texture

FIRST_TILE = 1001
_SLACK = 1e-4


def tiles_of(uvs: Array) -> Array:
    """The UDIM number under the centre of each triangle."""
    u, v = np.floor(uvs.mean(axis=1)).astype(int).T
    return np.asarray(FIRST_TILE + u.clip(0, 9) + 10 * v.clip(0, 99))


def split_tiles(
    materials: Sequence[Material], meshes: Sequence[Mesh]
) -> tuple[tuple[Material, ...], tuple[Mesh, ...]]:
    """A material with a `tile` has tiled images. One with no images goes by its UVs."""
    wide = [m for m in meshes if m.uvs.min() < -_SLACK or m.uvs.max() > 1 + _SLACK]
    names = {materials[index].name for mesh in wide for index in np.unique(mesh.materials)}
    tiled = {name for name in names if _looks_tiled(name, materials, meshes)}
    tiled |= {material.name for material in materials if material.tile}
    if not tiled:
        return tuple(materials), tuple(meshes)
    splits = np.array([material.name in tiled for material in materials])
    places: dict[tuple[int, int], int] = {}
    found = []
    for mesh in meshes:
        pairs = np.stack([mesh.materials, tiles_of(mesh.uvs) * splits[mesh.materials]], 1)
        codes, inverse = np.unique(pairs @ (10_000, 1), return_inverse=True)
        table = [places.setdefault(divmod(code, 10_000), len(places)) for code in codes.tolist()]
        found.append(replace(mesh, materials=np.array(table, np.uint32)[inverse]))
    return tuple(replace(materials[index], tile=tile) for index, tile in places), tuple(found)


def _looks_tiled(name: str, materials: Sequence[Material], meshes: Sequence[Mesh]) -> bool:
    """Its islands lie in several tiles, and none reaches from one into the next."""
    own = [index for index, material in enumerate(materials) if material.name == name]
    inputs = (value for index in own for value in vars(materials[index]).values())
    if any(isinstance(t, Texture) and not t.is_constant and not t.own_layout for t in inputs):
        return False
    used: set[int] = set()
    for mesh in meshes:
        chosen = np.isin(mesh.materials, own)
        uvs, tiles = mesh.uvs[chosen], tiles_of(mesh.uvs[chosen])
        inside = uvs - np.stack(np.divmod(tiles - FIRST_TILE, 10)[::-1], 1)[:, None]
        reach = np.abs(inside - 0.5).max(axis=2)
        if (reach > 0.5 + _SLACK).any():
            return False
        corners = np.dstack(
            [mesh.triangles[chosen], (uvs / _SLACK).round(), tiles[:, None] + 0 * reach]
        )
        on_border = np.unique(corners[reach > 0.5 - _SLACK], axis=0)
        if len(np.unique(on_border[:, :3], axis=0)) < len(on_border):
            return False
        used.update(np.unique(tiles).tolist())
    return len(used) > 1
