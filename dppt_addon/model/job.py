"""Everything that the worker is given."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from .scene import Layers, Material, Scene, Texture
from .settings import Settings
from .shots import Shot


@dataclass(frozen=True, eq=False)
class Job:
    scene: Scene
    shots: tuple[Shot, ...]
    settings: Settings

    @property
    def files(self) -> list[Path]:
        return [path for shot in self.shots for path in shot.files]

    def with_maps(self, layers: Layers) -> "Job":
        """The same job, as if these maps had been written back."""

        def changed(material: Material) -> Material:
            if material.key not in layers:
                return material
            maps: dict[str, Any] = {
                name: Texture(pixels)
                for name, pixels in layers[material.key].items()
                if name in self.settings.maps
            }
            return replace(material.recoverable(), **maps)

        materials = tuple(map(changed, self.scene.materials))
        return replace(self, scene=replace(self.scene, materials=materials))
