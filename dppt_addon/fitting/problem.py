"""A job, set up on the device."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import mitsuba as mi

from ..model.job import Job
from ..model.result import Progress
from ..model.settings import Effort
from ..photos.metadata import shot_size, with_metadata
from ..tracing.maps import Atlas
from ..tracing.materials import as_maps
from ..tracing.stage import Stage
from ..tracing.views import View, group
from .batches import Batches
from .objective import Objective
from .observations import Observations, Thumbnails, observe
from .survey import Plan, plan, working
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
    full: Plan
    """With the maps and the photos at their final size, which `plan` may be short of."""

    @classmethod
    def of(cls, job: Job, effort: Effort, keep_sizes: bool = False) -> "Problem":
        """With `keep_sizes`, a material that has images gets maps of their size by default."""
        job = replace(job, shots=with_metadata(job.shots))
        views = group(job.shots, [shot_size(shot) for shot in job.shots])
        stage = Stage.build(job.scene, views, job.settings.depth, job.settings.replay_plan)
        chosen = plan(job, effort, stage, views)
        sizes, materials = dict(chosen.sizes), []
        for material in job.scene.materials:
            if material.key in sizes and job.settings.maps:
                material = material.recoverable()
            if material.key in sizes and keep_sizes and not job.settings.size:
                sides = (max(getattr(material, n).pixels.shape[:2]) for n in job.settings.maps)
                side = max(sides, default=1)
                sizes[material.key] = side if side > 1 else sizes[material.key]
            materials.append(material)
        job = replace(job, scene=replace(job.scene, materials=tuple(materials)))
        full = replace(chosen, sizes=sizes)
        return cls._planned(
            job, views, stage, full if keep_sizes else working(full, job, views, effort), full
        )

    @classmethod
    def _planned(
        cls, job: Job, views: list[View], stage: Stage, chosen: Plan, full: Plan
    ) -> "Problem":
        atlas = Atlas(chosen.sizes)
        stage = stage.recovering(job.scene, atlas, job.settings.maps)
        own_maps = as_maps(job.scene.materials, atlas, stage.materials.width)
        return cls(job, views, stage, chosen, atlas, own_maps, full)

    def replanned(self, chosen: Plan) -> "Problem":
        if chosen.sizes == self.plan.sizes:
            return replace(self, plan=chosen)
        return self._planned(self.job, self.views, self.stage, chosen, self.full)

    def solving(self, *more: str) -> "Problem":
        settings = replace(self.job.settings, solve=(*self.job.settings.solve, *more))
        return self._planned(
            replace(self.job, settings=settings), self.views, self.stage, self.plan, self.full
        )

    def relit(self, job: Job, stray: bool = False) -> "Problem":
        """For the same job with other lights, exposures or filter angles."""
        views = [replace(view, lamps=job.shots[view.shots[0]].lamps) for view in self.views]
        job = replace(job, settings=self.job.settings)
        same_world = job.scene.world is self.job.scene.world
        stage = self.stage if same_world else replace(self.stage, sky=None)
        return replace(self, job=job, views=views, stage=stage.relit(job.scene, views, stray))

    def observe(
        self,
        tell: Callable[[Progress], None],
        *coarser: Plan,
        keep: Callable[..., None] | None = None,
    ) -> tuple[list[Observations], list[Thumbnails], list[str]]:
        """Read the photos, for this plan and for coarser ones. `keep` gets them at full size."""
        return observe(
            self.job,
            self.stage,
            self.views,
            [self.plan, *coarser],
            (self.full if keep else self.plan).spans,
            tell,
            keep,
        )

    def batches(self, observations: Observations) -> Batches:
        return Batches.of(observations, self.job.shots, self.stage.components)

    def objective(self, observations: Observations) -> Objective:
        unknowns = Unknowns.of(self.job.settings.maps, self.own_maps, self.atlas.count)
        return Objective(self.stage, unknowns, self.batches(observations), self.job.settings.seed)
