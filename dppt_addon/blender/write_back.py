"""Recovered maps, wired into their materials.

Only nodes and images that carry this module's mark are ever changed or removed. The artist's
own lose at most their link to the Principled BSDF.
"""

from collections.abc import Mapping
from pathlib import Path

import bpy

from ..model.errors import InputError
from .materials import principled_node, read_material
from .meshes import uv_map_name
from .nodes import Images, output_node

_MARK = "dppt_role"
_SOCKETS = {"albedo": "Base Color", "roughness": "Roughness", "normal": "Normal"}


def write_back(scene: bpy.types.Scene, files: Mapping[str, Mapping[str, Path]]) -> None:
    """`files` holds, by material and map, the image to wire in."""
    materials = {name: bpy.data.materials.get((name, None)) for name in files}
    for name, material in materials.items():
        if material is None:
            raise InputError(f'The material "{name}" is gone. Its maps are in the output folder.')
        for path in files[name].values():
            if not path.is_file():
                raise InputError(f'The map "{path}" is missing. Solve the job again.')
    for name, material in materials.items():
        _wire(material, files[name], _uv_map(scene, material))


def _wire(material: bpy.types.Material, files: Mapping[str, Path], uv_map: str) -> None:
    shader = principled_node(material) or _add_principled(material)
    tree = material.node_tree
    left = min(node.location_absolute.x for node in tree.nodes if _MARK not in node) - 100
    top = shader.location_absolute.y

    def node(role: str, kind: str, x: float, y: float) -> bpy.types.Node:
        found = next((n for n in tree.nodes if n.get(_MARK) == role), None)
        if found is None:
            found = tree.nodes.new(kind)
            found[_MARK], found.name, found.label = role, f"DPPT {role}", f"Recovered {role}"
            found.location = (left + x, top + y)
        found.mute = False
        return found

    coordinates = node("UV map", "ShaderNodeUVMap", -750, -280)
    coordinates.uv_map = uv_map
    for name, path in files.items():
        y = -280 * list(_SOCKETS).index(name)
        texture = node(name, "ShaderNodeTexImage", -500, y)
        _load(texture, path, f"{material.name} {name}", is_color=name == "albedo")
        tree.links.new(coordinates.outputs["UV"], texture.inputs["Vector"])
        output = texture.outputs["Color"]
        if name == "normal":
            normal_map = node("normal map", "ShaderNodeNormalMap", -180, y)
            normal_map.uv_map, normal_map.inputs["Strength"].default_value = uv_map, 1
            tree.links.new(output, normal_map.inputs["Color"])
            output = normal_map.outputs["Normal"]
        tree.links.new(output, shader.inputs[_SOCKETS[name]])


def _load(texture: bpy.types.Node, path: Path, name: str, is_color: bool) -> None:
    """Packed, so that a later run into the same folder cannot change a saved file."""
    old, image = texture.image, bpy.data.images.load(str(path))
    image.colorspace_settings.name = "Linear Rec.709" if is_color else "Non-Color"
    image.pack()
    image[_MARK] = texture[_MARK]
    texture.image = image
    if old is not None and not old.users:
        if _MARK in old and not old.is_dirty:
            bpy.data.images.remove(old)
        else:
            old.use_fake_user = True
    image.name = name


def _add_principled(material: bpy.types.Material) -> bpy.types.Node:
    if bpy.app.version < (5, 0):
        material.use_nodes = True
    if found := principled_node(material):
        return found
    tree = material.node_tree
    output = output_node(material) or tree.nodes.new("ShaderNodeOutputMaterial")
    shader = tree.nodes.new("ShaderNodeBsdfPrincipled")
    shader.location = (output.location_absolute.x - 300, output.location_absolute.y + 400)
    tree.links.new(shader.outputs[0], output.inputs["Surface"])
    return shader


def _uv_map(scene: bpy.types.Scene, material: bpy.types.Material) -> str:
    """The one that the export used. Empty, for each mesh's own, if the meshes' names differ."""
    wanted = read_material(material, Images([])).uv_map
    users = (o for o in scene.objects if any(s.material == material for s in o.material_slots))
    names = {uv_map_name(obj.data, wanted) if obj.type == "MESH" else "" for obj in users}
    return names.pop() if len(names) == 1 else wanted
