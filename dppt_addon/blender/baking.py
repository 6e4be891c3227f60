"""Node trees that cannot be read directly, turned into images by Cycles.

In a copy of the material, each shader is swapped for an emitter of the input in question. Mix
Shader nodes and groups then work as they are, and one sample for each texel is exact.
"""

from dataclasses import replace
from functools import reduce

import bpy
import numpy as np
from mathutils import Matrix
from mathutils.bvhtree import BVHTree

from ..model.scene import Array, Material, Texture
from .materials import Reading, shader_input, shaders
from .meshes import read_mesh, smart_unwrap, uv_map_name
from .nodes import Socket, source, surface_input
from .scratch import Scratch, alone

SIZE = 1024
_LAYOUT = "DPPT bake"
_COVERAGE = "coverage"
"""In place of an input: how much of the blend scatters light rather than emitting it."""


def can_hold_bake(uvs: Array) -> bool:
    """Whether triangles with these UVs lie in the unit square, each in a place of its own."""
    if uvs.min() < -1e-4 or uvs.max() > 1 + 1e-4 or (uvs[:, 1:] == uvs[:, :1]).all():
        return False
    probes = uvs[:: len(uvs) // 500 + 1].mean(axis=1)
    points = np.pad(_near(uvs, probes).reshape(-1, 2), ((0, 0), (0, 1)))
    tree = BVHTree.FromPolygons(points.tolist(), np.arange(len(points)).reshape(-1, 3).tolist())
    shared = sum(len(tree.find_nearest_range((*probe, 0), 1e-7)) > 1 for probe in probes)
    return shared <= len(probes) / 100


def _near(uvs: Array, probes: Array) -> Array:
    """The triangles whose boxes share a texel with a probe. A tree of all would take seconds."""
    corners, (x, y) = ((points * (SIZE - 1)).astype(int) for points in (uvs, probes.T))
    before = np.zeros((SIZE + 1, SIZE + 1), int)
    before[x + 1, y + 1] = 1
    before = before.cumsum(axis=0).cumsum(axis=1)
    each = corners.swapaxes(0, 1)
    (left, bottom), (right, top) = reduce(np.minimum, each).T, reduce(np.maximum, each).T + 1
    inside = before[right, top] - before[left, top] - before[right, bottom] + before[left, bottom]
    return uvs.compress(inside > 0, axis=0)


class Oven:
    """Bakes the materials of one object."""

    def __init__(
        self, temporary: Scratch, mesh: bpy.types.Mesh, matrix: Array, color: Array
    ) -> None:
        self.temporary, self.object = temporary, temporary.stand_in(mesh)
        self.object.matrix_world, self.object.color = Matrix(matrix.tolist()), color
        if not mesh.materials:
            mesh.materials.append(None)

    def unwrap(self) -> Array:
        """Add a layout for baking, unless there is one, and return it."""
        mesh = self.object.data
        if _LAYOUT not in mesh.uv_layers:
            smart_unwrap(self.object, _LAYOUT)
        return read_mesh(mesh, [_LAYOUT], with_tangents=False).uvs

    def bake(self, reading: Reading, slot: int, own_layout: bool) -> Material:
        baked = {name: self._bake(reading, slot, name, own_layout) for name in reading.to_bake}
        if len(shaders(surface_input(reading.original))) > 1:
            coverage = self._bake(reading, slot, _COVERAGE, own_layout)
            for name in set(baked) - {"albedo", "emission", "specular"}:
                default = getattr(Material(""), name).pixels
                baked[name] = np.where(coverage > 1e-4, baked[name] / coverage.clip(1e-4), default)
        textures = {}
        for name, pixels in baked.items():
            pixels = pixels[..., : getattr(reading.material, name).pixels.shape[2]]
            textures[name] = Texture(pixels, extension="EXTEND", own_layout=own_layout)
        return replace(reading.material, **textures)  # type: ignore[arg-type]

    def _bake(self, reading: Reading, slot: int, name: str, own_layout: bool) -> Array:
        mesh = self.object.data
        image = self.temporary(bpy.data.images.new("DPPT bake", SIZE, SIZE, float_buffer=True))
        material = self._emitting(reading, name)
        nodes = material.node_tree.nodes
        nodes.active = target = nodes.new("ShaderNodeTexImage")
        target.image = image
        for index in range(len(mesh.materials)):
            mesh.materials[index] = material if index == slot else None
        layout = _LAYOUT if own_layout else uv_map_name(mesh, reading.material.uv_map)
        with alone(self.object):
            bpy.ops.object.bake(type="EMIT", uv_layer=layout, margin=8, margin_type="EXTEND")
        pixels = np.empty((SIZE, SIZE, 4), np.float32)
        image.pixels.foreach_get(pixels.ravel())
        image.buffers_free()
        return pixels[::-1, :, :3]

    def _emitting(self, reading: Reading, name: str) -> bpy.types.Material:
        assert reading.original is not None
        material = self.temporary(reading.original.copy())
        self._own_groups(material.node_tree)
        surface = surface_input(material)
        assert surface is not None
        material.displacement_method = "BUMP"
        material.cycles.emission_sampling = "NONE"  # Or each triangle would become a light.
        for socket in surface.node.inputs[1:]:
            for link in socket.links:
                material.node_tree.links.remove(link)
        for node in shaders(surface):
            _swap_for_emitter(node, name, reading.material.uv_map)
        return material

    def _own_groups(self, tree: bpy.types.NodeTree) -> None:
        for node in tree.nodes:
            if node.type == "GROUP" and node.node_tree:
                node.node_tree = self.temporary(node.node_tree.copy())
                self._own_groups(node.node_tree)


def _swap_for_emitter(shader: bpy.types.Node, name: str, uv_map: str) -> None:
    tree = shader.id_data
    emitter = tree.nodes.new("ShaderNodeEmission")
    color, strength = emitter.inputs["Color"], emitter.inputs["Strength"]
    if name != "emission" and shader.type == "EMISSION":
        strength.default_value = 0
    elif name == _COVERAGE:
        color.default_value = (1, 1, 1, 1)
    else:
        where = shader_input(shader, name)
        if name == "normal":
            origin = None if isinstance(where, Texture) else source(where)
            where = Material("").normal if origin is None else _in_tangent_space(origin, uv_map)
        elif name not in ("albedo", "emission"):
            color.default_value, color = (1, 1, 1, 1), strength
        _feed(color, where)
        if name == "emission":
            _feed(strength, shader_input(shader, "strength"))
    for link in shader.outputs[0].links:
        tree.links.new(emitter.outputs[0], link.to_socket)


def _feed(socket: Socket, value: Socket | Texture) -> None:
    """Give `socket` a constant, an output, or whatever another input has."""
    if isinstance(value, Texture):
        numbers = value.pixels.ravel().tolist()
        socket.default_value = numbers[0] if socket.type == "VALUE" else (*numbers, 1)
    elif origin := value if value.is_output else source(value):
        socket.id_data.links.new(origin, socket)
    else:
        socket.default_value = value.default_value


def _in_tangent_space(normal: Socket, uv_map: str) -> Socket:
    """Nodes that turn a world-space normal into the colour that a normal map would have."""
    tree = normal.id_data
    stored = tree.nodes.new("ShaderNodeCombineXYZ")
    for axis in range(3):
        direction = tree.nodes.new("ShaderNodeNormalMap")
        direction.uv_map = uv_map
        direction.inputs["Color"].default_value = (*(0.5 + np.eye(3)[axis] / 2), 1)
        product = tree.nodes.new("ShaderNodeVectorMath")
        product.operation = "DOT_PRODUCT"
        halved = tree.nodes.new("ShaderNodeMath")
        halved.operation = "MULTIPLY_ADD"
        halved.inputs[1].default_value = halved.inputs[2].default_value = 0.5
        tree.links.new(normal, product.inputs[0])
        tree.links.new(direction.outputs[0], product.inputs[1])
        tree.links.new(product.outputs["Value"], halved.inputs[0])
        tree.links.new(halved.outputs[0], stored.inputs[axis])
    return stored.outputs[0]
