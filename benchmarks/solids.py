"""Closed meshes, made by script."""

import numpy as np

from dppt.dppt_addon.model.scene import Array, Mesh


def icosphere(level: int) -> tuple[Array, Array]:
    """Points on the unit sphere, and outward faces."""
    golden = (1 + 5**0.5) / 2
    points = np.array(
        [np.roll((0, a, b * golden), k) for k in range(3) for a in (1, -1) for b in (1, -1)]
    )
    near = np.isclose(np.linalg.norm(points[:, None] - points, axis=2), 2)
    triples = np.argwhere(near[:, :, None] & near[:, None] & near)
    faces = triples[(triples[:, 0] == triples.min(axis=1)) & (np.linalg.det(points[triples]) > 0)]
    for _ in range(level):
        points /= np.linalg.norm(points, axis=1, keepdims=True)
        pairs = np.sort(np.stack([faces, np.roll(faces, -1, axis=1)], 2), axis=2).reshape(-1, 2)
        edges, middle = np.unique(pairs, axis=0, return_inverse=True)
        (a, b, c), (ab, bc, ca) = faces.T, middle.reshape(-1, 3).T + len(points)
        faces = np.stack([a, ab, ca, b, bc, ab, c, ca, bc, ab, bc, ca], 1).reshape(-1, 3)
        points = np.vstack([points, points[edges].mean(axis=1)])
    return points / np.linalg.norm(points, axis=1, keepdims=True), faces


def solid(points: Array, faces: Array, material: int = 0) -> Mesh:
    """Smooth-shaded, with UVs projected from above."""
    corners, normals = points[faces], np.zeros(points.shape)
    areas = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    np.add.at(normals, faces, areas[:, None])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    tangents = np.cross((1e-3, 1, 1e-3), normals)
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    uvs = (points[:, :2] - points[:, :2].min(axis=0)) / np.ptp(points[:, :2], axis=0)
    return Mesh(
        name="Solid",
        vertices=points.astype(np.float32),
        triangles=faces.astype(np.uint32),
        normals=normals[faces].astype(np.float32),
        tangents=np.pad(tangents, ((0, 0), (0, 1)), constant_values=1)[faces].astype(np.float32),
        uvs=uvs[faces].astype(np.float32),
        materials=np.full(len(faces), material, np.uint32),
    )
