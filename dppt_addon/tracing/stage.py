"""A scene and its views, on the device. What the scene lacks is None, and is not compiled."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..model.scene import Mesh, Scene, Sheet
from ..optics.filters import makes_circular
from .emitters import Glow, Sky
from .geometry import Geometry
from .lamps import Lamps
from .maps import Atlas
from .materials import Materials
from .sheets import Sheets
from .views import Cameras, View


@dataclass
class Stage:
    geometry: Geometry
    materials: Materials
    cameras: Cameras
    sheets: Sheets | None
    lamps: Lamps | None
    glow: Glow | None
    sky: Sky | None
    components: int
    """Of a Stokes vector: 4 if anything can make circular polarization, else 3."""
    depth: int

    @classmethod
    def build(cls, scene: Scene, views: Sequence[View], depth: int) -> "Stage":
        materials = Materials.build(scene.materials, Atlas({}), ())
        filters = [lamp.filter for view in views for lamp in view.lamps]
        circular = any(map(makes_circular, [*filters, *(sheet.filter for sheet in scene.sheets)]))
        components = 4 if circular or {"metallic", "transmission"} & set(materials.inputs) else 3
        parts: list[Mesh | Sheet] = [*scene.meshes, *scene.sheets]
        vertices = np.concatenate([part.vertices for part in parts])
        reach = 2 * float(np.linalg.norm(np.ptp(vertices, axis=0)))
        geometry = Geometry.build(scene.meshes)
        return cls(
            geometry=geometry,
            materials=materials,
            cameras=Cameras.build(views),
            sheets=Sheets.build(scene.sheets, geometry),
            lamps=Lamps.build(views, reach, components),
            glow=Glow.build(scene, components),
            sky=Sky.build(scene.world, components),
            components=components,
            depth=depth,
        )

    def recovering(self, scene: Scene, atlas: Atlas, solved: Sequence[str]) -> "Stage":
        """The same stage, with the materials in `atlas` taking the `solved` inputs from maps."""
        return replace(self, materials=Materials.build(scene.materials, atlas, solved))

    @property
    def rays_find_light(self) -> bool:
        """Whether anything shines that is larger than a point."""
        wide_lamps = self.lamps is not None and self.lamps.have_area
        return wide_lamps or self.sky is not None or "emission" in self.materials.inputs
