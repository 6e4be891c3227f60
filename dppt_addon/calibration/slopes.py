"""How pixels change with the calibration, and with their own texels.

These are differences between renders of the same paths. They only give a step its direction: its
end is where the full path tracer's residuals vanish.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import drjit as dr
import mitsuba as mi
import numpy as np

from ..fitting.descent import NUDGE
from ..fitting.objective import Objective
from ..fitting.problem import Problem
from ..fitting.unknowns import Unknowns
from ..model.calibration import AMBIENCE, Calibration, Key, Quantity
from ..model.scene import Array
from ..optics.stokes import Stokes, add, scale
from ..tracing.direct import DirectLight
from ..tracing.maps import CHANNELS
from ..tracing.pixels import Samples, pixel_means, render
from ..tracing.sampling import Sampling
from ..tracing.stage import Stage
from ..tracing.views import Pixels
from .suspects import reach, tells_lamps_apart

PATHS = 4


@dataclass(frozen=True, eq=False)
class Slope:
    stokes: Array
    """(components, 3 colours, pixels)."""
    keys: Sequence[Key | None] = ()
    """For each view, what it is the derivative by."""


class Slopes:
    def __init__(
        self, problem: Problem, objective: Objective, maps: mi.Float, pixels: Pixels
    ) -> None:
        self.problem, self.objective, self.maps, self.pixels = problem, objective, maps, pixels
        self.sampling = objective.sampling(PATHS * min(objective.repeats, 4))
        self.light = self._render({})
        arguments = problem.stage, objective.unknowns, maps, pixels, self.sampling
        kind, direct, *others = objective.frozen(_by_texel, *arguments)
        self.metallic, found = np.array(kind[0].x), list(map(np.array, others))
        if "albedo" in objective.unknowns.maps:
            found[:1] = _by_channel(found[0] + self.light - np.array(direct))
        self.by_texel = [Slope(one * np.array(kind[0].y)) for one in found]
        """By the albedo's logarithm, so that it can undo a change of the light exactly."""

    def by_light(self, keys: Sequence[Key]) -> Iterator[Slope]:
        """Lamps that are never on together share a render."""
        job, views, wanted = self.problem.job, self.problem.views, set(keys)
        owners = [[lamp.name for lamp in view.lamps] for view in views]
        if Key("stray") in wanted:
            unit = 10 * self.objective.batches.brightness
            stray = (
                self._render({Key("stray", "", c): unit for c in range(3)}) - self.light
            ) / unit
            yield from _in_colour(stray, "stray", [""] * len(views))
        if any(key.quantity == "gain" for key in keys):
            rest = self.light - stray * np.array(job.scene.ambience.stray, np.float32)[:, None]
            lit = [[*own, *[AMBIENCE] * job.scene.glows] for own in owners]
            if not tells_lamps_apart(job):  # The first then stands for them all.
                lit = [[*own[:1], *[AMBIENCE] * job.scene.glows] for own in owners]
            *turns, last = _turns(lit)
            for turn in turns:
                named = (
                    {lamp for own in owners for lamp in own} if not tells_lamps_apart(job) else turn
                )
                doubled = {
                    Key("gain", n, c): np.log(2) for n in named if n is not None for c in range(3)
                }
                rest = rest - (own := self._render(doubled) - self.light)
                yield from _in_colour(own, "gain", turn)
            yield from _in_colour(rest, "gain", last)
        nudges: list[tuple[Quantity, int, float]] = [("polarizer", 0, NUDGE)]
        nudges += [("offset", axis, NUDGE * reach(job)) for axis in range(3)]
        for quantity, axis, step in nudges:
            movable = [[n for n in own if Key(quantity, n, axis) in wanted] for own in owners]
            for turn in _turns(movable):
                yield self._nudged(
                    [None if n is None else Key(quantity, n, axis) for n in turn], step
                )
        for key in (key for key in keys if key.quantity == "sheet"):
            yield self._nudged([key] * len(views), NUDGE)

    def _nudged(self, keys: list[Key | None], step: float) -> Slope:
        change = self._render({key: step for key in keys if key}) - self.light
        # Where a path has crossed a shadow's edge, the difference is no derivative.
        smooth = (np.abs(change[0]) <= 50 * NUDGE * np.abs(self.light[0])).all(axis=0)
        return Slope(change * smooth / step, keys)

    def _render(self, changes: dict[Key, float]) -> Array:
        job = Calibration(changes).applied(self.problem.job)
        stage = self.problem.relit(job, stray=self.problem.stage.sky is not None).stage
        return np.array(self.objective.frozen(render, stage, self.maps, self.pixels, self.sampling))


def _turns(owners: list[list[str]]) -> list[list[str | None]]:
    """For each turn and view, one of the view's owners or None. Each owner has just one turn."""
    turn_of: dict[str, int] = {}
    for name in dict.fromkeys(name for own in owners for name in own):
        taken = {turn_of.get(other) for own in owners if name in own for other in own}
        turn_of[name] = min(set(range(len(taken) + 1)) - taken)
    return [
        [next((name for name in own if turn_of[name] == turn), None) for own in owners]
        for turn in range(max(turn_of.values(), default=-1) + 1)
    ]


def _by_channel(stokes: Array) -> list[Array]:
    return [stokes * unit[:, None] for unit in np.eye(3, dtype=np.float32)]


def _in_colour(stokes: Array, quantity: Quantity, owners: Sequence[str | None]) -> Iterator[Slope]:
    for channel, part in enumerate(_by_channel(stokes)):
        yield Slope(
            part, [None if name is None else Key(quantity, name, channel) for name in owners]
        )


def _by_texel(
    stage: Stage, unknowns: Unknowns, maps: mi.Float, pixels: Pixels, sampling: Sampling
) -> list[Stokes]:
    """Whether each is metal and recovered, the direct light, then that light's derivatives.

    The albedo's three are in one.
    """
    direct = DirectLight(stage, maps, Samples.of(stage, pixels, sampling))
    stored = list(direct.footprint.read(maps, unknowns.width))
    values = unknowns.from_texel(stored)
    texel = unknowns.to_texel(values, stored)
    surface = direct.surface(texel)
    recovered = dr.select(direct.footprint.valid, 1.0, 0.0)
    kind = [
        mi.Color3f(0 if surface.metallic is None else surface.metallic, recovered, 0) * recovered
    ]
    here, changed = direct.light(surface), []
    for name, part in unknowns.parts.items():
        if name == "albedo":
            brighter = list(texel)
            brighter[CHANNELS[name]] = [value * (1 + 10 * NUDGE) for value in values[part]]
            changed.append((brighter, 10 * NUDGE))
            continue
        for moved in values[part]:
            nudged = [value + NUDGE * (value is moved) for value in values]
            changed.append((unknowns.to_texel(nudged, stored), NUDGE))
    slopes = [
        scale(add(direct.light(direct.surface(other)), scale(here, -1)), 1 / step)
        for other, step in changed
    ]
    found = [[dr.select(dr.isfinite(c), c, 0) for c in light] for light in (kind, here, *slopes)]
    dr.eval(found)
    return [pixel_means(light, sampling) for light in found]
