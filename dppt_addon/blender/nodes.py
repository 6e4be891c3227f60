"""Reading shader node trees: what feeds a socket, and whether it is a constant or an image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import bpy
import numpy as np
from mathutils import Euler, Matrix, Vector

from ..common.color import LUMINANCE
from ..model.scene import Array, Texture
from .images import Images

Socket: TypeAlias = bpy.types.NodeSocket


def output_node(owner: bpy.types.ID) -> bpy.types.Node | None:
    """Of a material, light or world, as Cycles chooses it."""
    # Blender 5 always uses nodes, and warns about the switch.
    if owner.node_tree is None or (bpy.app.version < (5, 0) and not owner.use_nodes):
        return None
    return owner.node_tree.get_output_node("CYCLES")


def surface_input(owner: bpy.types.ID) -> Socket | None:
    output = output_node(owner)
    return None if output is None else output.inputs["Surface"]


def source(socket: Socket) -> Socket | None:
    """The output that feeds an input, past reroutes and muted nodes."""
    link = next((link for link in socket.links if link.is_valid and not link.is_muted), None)
    if link is None:
        return None
    node = link.from_node
    if node.type == "REROUTE":
        return source(node.inputs[0])
    if node.mute:
        passes = (inner for inner in node.internal_links if inner.to_socket == link.from_socket)
        return next((source(inner.from_socket) for inner in passes), None)
    return link.from_socket


def upstream(socket: Socket) -> Iterator[bpy.types.Node]:
    """Each node that feeds an input, those inside groups included."""
    waiting = [socket]
    seen: set[bpy.types.Node] = set()
    while waiting:
        origin = source(waiting.pop())
        if origin is None or origin.node in seen:
            continue
        node = origin.node
        seen.add(node)
        yield node
        waiting += node.inputs
        if node.type == "GROUP" and node.node_tree:
            outputs = (n for n in node.node_tree.nodes if n.type == "GROUP_OUTPUT")
            waiting += (inner for n in outputs if n.is_active_output for inner in n.inputs)


def constant(socket: Socket) -> Array | None:
    """An input's one or three numbers, unless they vary."""
    origin = source(socket)
    if origin is not None and origin.node.type not in ("VALUE", "RGB"):
        return None
    value = np.atleast_1d(np.array((origin or socket).default_value, np.float32))[:3]
    return _converted(value, socket)


def _converted(values: Array, socket: Socket) -> Array:
    """Blender's implicit conversions between colours and numbers."""
    if socket.type == "VALUE":
        return values @ LUMINANCE[:, None] if values.shape[-1] == 3 else values
    return values if values.shape[-1] == 3 else np.repeat(values, 3, axis=-1)


@dataclass(frozen=True)
class Lookup:
    texture: Texture
    uv_map: str = ""
    """Empty for the mesh's active render map."""


def lookup(socket: Socket, images: Images) -> Lookup | None:
    """An input as a constant or an image. None if it has to be baked."""
    if (value := constant(socket)) is not None:
        return Lookup(Texture.constant(*value))
    origin, channels = source(socket), slice(0, 3)
    if origin is not None and origin.node.type == "SEPARATE_COLOR" and origin.node.mode == "RGB":
        index = list(origin.node.outputs).index(origin)
        origin, channels = source(origin.node.inputs[0]), slice(index, index + 1)
    if origin is None or origin.node.type != "TEX_IMAGE" or origin.node.projection != "FLAT":
        return None
    node = origin.node
    if images.is_missing(node.image):
        return Lookup(Texture.constant(*np.atleast_1d(np.array(socket.default_value))[:3]))
    picture, coordinates = images.picture(node.image), _coordinates(node.inputs["Vector"])
    if picture is None or coordinates is None or not has_plain_mapping(node):
        return None
    pixels = picture.pixels[..., slice(3, 4) if origin.name == "Alpha" else channels]
    transform = np.array(coordinates[0])[:2, [0, 1, 3]] / np.array(picture.tiles)[:, None]
    extension: Any = "EXTEND" if node.image.source == "TILED" else node.extension
    texture = Texture(
        _converted(pixels, socket), transform, extension, node.interpolation == "Closest"
    )
    return Lookup(texture, coordinates[1])


def normal_lookup(socket: Socket, images: Images) -> Lookup | None:
    """The same for a Normal input."""
    origin = source(socket)
    if origin is None:
        return Lookup(Texture.constant(0.5, 0.5, 1))
    node = origin.node
    if node.type != "NORMAL_MAP" or node.space != "TANGENT":
        return None
    found, strength = lookup(node.inputs["Color"], images), constant(node.inputs["Strength"])
    if found is None or strength is None:
        return None
    if not found.texture.is_constant and node.uv_map not in ("", found.uv_map):
        return None
    amount = max(float(strength[0]), 0)
    flip = -1 if getattr(node, "convention", "OPENGL") == "DIRECTX" else 1
    flat = np.array([0.5, 0.5, 1], np.float32)
    scale = np.array([amount, amount * flip, min(amount, 1)], np.float32)
    return replace(
        found, texture=replace(found.texture, pixels=flat + (found.texture.pixels - flat) * scale)
    )


def has_plain_mapping(node: bpy.types.Node) -> bool:
    """Whether a texture node's own, hidden, mapping is unused."""
    own = node.texture_mapping
    return not any((*own.translation, *own.rotation)) and tuple(own.scale) == (1, 1, 1)


def mapping_matrix(node: bpy.types.Node) -> Matrix | None:
    """What a Mapping node does, if that is the same everywhere."""
    location = constant(node.inputs[1]) if node.vector_type in ("POINT", "TEXTURE") else np.zeros(3)
    rotation, scale = (constant(node.inputs[name]) for name in ("Rotation", "Scale"))
    if location is None or rotation is None or scale is None or node.vector_type == "NORMAL":
        return None
    matrix = Matrix.LocRotScale(Vector(location), Euler(rotation), Vector(scale))
    return matrix.inverted_safe() if node.vector_type == "TEXTURE" else matrix


def _coordinates(socket: Socket) -> tuple[Matrix, str] | None:
    """A transform of one UV map, and that map's name."""
    origin = source(socket)
    if origin is None or (origin.node.type == "TEX_COORD" and origin.name == "UV"):
        return Matrix.Identity(4), ""
    node = origin.node
    if node.type == "UVMAP":
        return Matrix.Identity(4), node.uv_map
    if node.type == "MAPPING" and source(node.inputs["Vector"]) is not None:
        matrix, inner = mapping_matrix(node), _coordinates(node.inputs["Vector"])
        if matrix is not None and inner is not None:
            return matrix @ inner[0], inner[1]
    return None
