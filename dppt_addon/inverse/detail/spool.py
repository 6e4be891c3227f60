"""The photos' finest pixels, sorted by window on disk, so that memory need not hold them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...model.scene import Array
from ...photos.resampling import resized
from ...sensor.analyzer import ray_slopes
from ..observations import Layer, Observations, joined, picked
from ..plan import Plan, places
from ..problem import Problem
from .windows import Window, members


@dataclass(frozen=True, eq=False)
class _Chunk:
    """One view's pixels in one window. What is the same for all of them stays in memory."""

    shared: dict[str, Array]
    count: int
    scale: float


class Spool:
    """Of more pixels than the quality needs, a random share is kept, from every view alike."""

    def __init__(self, problem: Problem, plan: Plan, folder: Path) -> None:
        self.problem, self.plan, self.folder = problem, plan, folder
        wanted = problem.job.settings.effort.density * sum(size**2 for size in plan.sizes.values())
        self._share = min(wanted / plan.pixels, 1)
        self._random = np.random.default_rng(problem.job.settings.seed)
        self._chunks: dict[Window, list[_Chunk]] = {}
        self._files: dict[Window, Path] = {}

    def add(self, index: int, layers: list[Layer], useful: Array) -> None:
        """`useful` marks the pixels at the problem's coarser span that show the materials."""
        view = self.problem.views[index]
        span, coarse_span = (plan.spans[view.shots[0]] for plan in (self.plan, self.problem.plan))
        kept = resized(useful, tuple(side * coarse_span // span for side in useful.shape))
        y, x = np.nonzero(kept & (self._random.random(kept.shape, np.float32) < self._share))
        if not len(x):
            return
        material, uvs = places(self.problem.device_scene, index, (x + 0.5) * span, (y + 0.5) * span)
        keys = np.array([one.key for one in self.problem.job.scene.materials] + [None], object)
        for key in set(keys[np.unique(material)]) & set(self.plan.sizes):
            own = np.flatnonzero((keys == key)[material])
            for window, rows in members(key, self.plan.sizes[key], uvs[own]):
                self._write(window, picked(index, view, span, layers, y[own[rows]], x[own[rows]]))

    def read(self, window: Window) -> Observations | None:
        """Once, as its file is then deleted."""
        if window not in self._files:
            return None
        parts = []
        with self._files[window].open("rb") as file:
            for chunk in self._chunks.pop(window):
                columns = {
                    n: np.repeat(row[None], chunk.count, 0) for n, row in chunk.shared.items()
                }
                columns |= {name: np.load(file) for name in _STORED if name not in columns}
                view, span = self.problem.views[columns["view"][0]], columns["span"][0]
                corner = columns["corner"] = columns["corner"] * span
                columns["value"] = columns["value"].astype(np.float32) * np.float32(chunk.scale)
                slopes = ray_slopes(view.camera, view.size, *(corner.T + span / 2))
                parts.append(Observations(**columns, slope=np.stack(slopes, 1)))
        self._files.pop(window).unlink()
        return joined(parts)

    def _write(self, window: Window, part: Observations) -> None:
        scale = max(float(np.abs(part.value).max()), 1e-30) / 1000
        columns = vars(part) | {
            "corner": (part.corner / part.span[0]).astype(np.uint16),
            "value": (part.value / scale).astype(np.float16),
        }
        shared = {n: columns[n][0].copy() for n in _STORED if _is_constant(columns[n])}
        self._chunks.setdefault(window, []).append(_Chunk(shared, len(part), scale))
        path = self._files.setdefault(window, self.folder / f"pixels-{len(self._files)}")
        with path.open("ab" if len(self._chunks[window]) > 1 else "wb") as file:
            for name in (name for name in _STORED if name not in shared):
                np.save(file, columns[name])


def _is_constant(column: Array) -> bool:
    return not column.strides[0] or bool(
        (column[-1] == column[0]).all() and (column[1:] == column[:-1]).all()
    )


_STORED = [name for name in Observations.__annotations__ if name != "slope"]
