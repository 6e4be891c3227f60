"""A job, set up on the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import mitsuba as mi

from ..model.job import Job
from ..model.result import Progress
from ..model.settings import Effort
from ..photos.measurements import shot_size
from ..tracing.maps import Atlas
from ..tracing.materials import as_maps
from ..tracing.stage import Stage
from ..tracing.views import View, group
from .objective import Objective
from .observations import observe
from .survey import Plan, plan
from .unknowns import Unknowns


@dataclass(frozen=True, eq=False)
class Problem:
    job: Job
    views: list[View]
    stage: Stage
    plan: Plan
    atlas: Atlas
    own_maps: mi.Float
    """The scene's own values in the atlas."""

    @classmethod
    def of(cls, job: Job, effort: Effort, keep_sizes: bool = False) -> "Problem":
        """With `keep_sizes`, a material that has images gets maps of their size by default."""
        views = group(job.shots, [shot_size(shot) for shot in job.shots])
        stage = Stage.build(job.scene, views, job.settings.depth)
        chosen = plan(job, effort, stage, views)
        sizes, materials = dict(chosen.sizes), []
        for material in job.scene.materials:
            if material.name in sizes:
                material = material.recoverable()
            if material.name in sizes and keep_sizes and not job.settings.size:
                side = max(max(getattr(material, n).pixels.shape[:2]) for n in job.settings.maps)
                sizes[material.name] = side if side > 1 else sizes[material.name]
            materials.append(material)
        scene, atlas = replace(job.scene, materials=tuple(materials)), Atlas(sizes)
        stage = stage.recovering(scene, atlas, job.settings.maps)
        return cls(
            replace(job, scene=scene), views, stage, chosen, atlas, as_maps(materials, atlas)
        )

    def objective(self, tell: Callable[[Progress], None], quick: bool = False) -> Objective:
        """Reads the photos. A `quick` one takes few paths, however noisy the light."""
        settings = self.job.settings
        observations = observe(self.job, self.stage, self.views, self.plan, tell)
        unknowns = Unknowns.of(settings.maps, self.own_maps)
        objective = Objective(self.stage, unknowns, observations, settings.seed)
        if quick:
            objective.residual_paths = 2
        else:
            objective.match_noise()
        return objective
