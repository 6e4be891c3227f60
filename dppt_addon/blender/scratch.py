"""Temporary data, so that an export leaves the artist's file as it was."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy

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
        scene = self(bpy.data.scenes.new("DPPT bake"))
        scene.render.engine = "CYCLES"
        scene.cycles.samples = 1
        scene.cycles.use_denoising = False
        return scene

    def render(self, scene: bpy.types.Scene, write_still: bool = False) -> None:
        """Render a temporary scene. A Render Result that this creates is temporary too."""
        before = set(bpy.data.images)
        bpy.ops.render.render(scene=scene.name, write_still=write_still)
        self.blocks += set(bpy.data.images) - before


@contextmanager
def scratch() -> Iterator[Scratch]:
    temporary = Scratch()
    try:
        yield temporary
    finally:
        bpy.data.batch_remove(temporary.blocks)
