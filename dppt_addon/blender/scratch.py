"""Temporary data, so that an export leaves the artist's file as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy

from ..common.errors import InputError

Block = TypeVar("Block")


class Scratch:
    def __init__(self) -> None:
        self.blocks: list[Any] = []

    def __call__(self, block: Block) -> Block:
        """Mark a data-block for removal."""
        self.blocks.append(block)
        return block

    def cycles_scene(self) -> bpy.types.Scene:
        """An empty scene that takes one clean sample for each pixel."""
        if "cycles" not in bpy.context.preferences.addons:
            raise InputError("This scene needs baking. Enable Cycles in Preferences > Add-ons.")
        scene = self(bpy.data.scenes.new("DPPT bake"))
        scene.render.engine = "CYCLES"
        scene.cycles.samples = 1
        scene.cycles.use_denoising = False
        return scene

    def stand_in(self, mesh: bpy.types.Mesh) -> bpy.types.Object:
        """An object for the mesh, in a scene of its own. Operators reach it through `alone`."""
        scene, obj = self.cycles_scene(), self(bpy.data.objects.new("DPPT stand-in", mesh))
        scene.collection.objects.link(obj)
        scene.view_layers[0].objects.active = obj
        obj.select_set(True, view_layer=scene.view_layers[0])
        return obj

    def render(self, scene: bpy.types.Scene, write_still: bool = False) -> None:
        """Render a temporary scene. A Render Result that this creates is temporary too."""
        before = set(bpy.data.images)
        bpy.ops.render.render(scene=scene.name, write_still=write_still)
        self.blocks += set(bpy.data.images) - before


def alone(stand_in: bpy.types.Object) -> Any:
    """A context in which operators act on the stand-in."""
    (scene,) = stand_in.users_scene
    single = dict.fromkeys(("object", "active_object", "edit_object"), stand_in)
    lists = {name: [stand_in] for name in ("selected_objects", "selected_editable_objects")}
    return bpy.context.temp_override(
        scene=scene, view_layer=scene.view_layers[0], **single, **lists
    )


@contextmanager
def scratch() -> Iterator[Scratch]:
    temporary = Scratch()
    try:
        yield temporary
    finally:
        bpy.data.batch_remove(temporary.blocks)
