"""The model at one estimate: what it predicts for the windows, and what the Jacobians need.

Residuals come from the full path tracer. Some Jacobians are of direct light alone, which changes
a step's direction but not where the steps end.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from typing import Any

import drjit as dr
import mitsuba as mi
import numpy as np

from ...common.color import LUMINANCE
from ...model.scene import Ambience, Array
from ...model.shots import Shot
from ...optics.stokes import Stokes
from ...sensor.analyzer import shot_rows
from ...tracing.device_scene import DeviceScene
from ...tracing.direct import DirectLight, visibility
from ...tracing.forward import jacobian, render_derivative
from ...tracing.integrator import pixel_means, render
from ...tracing.maps import CHANNELS
from ...tracing.sampling import Sampling
from ...tracing.transfer import upload_columns
from ...tracing.views import Pixels, View
from ..parameters.maps import BARE_METAL, MapParameters
from ..problem import Problem
from ..tracer import Tracer, mean_of
from .windows import SIDE, Windows

Rows = Callable[[Shot, Array, Array, float], Array]
Shaded = Callable[[DirectLight, list[mi.Float]], Stokes]


class Linearization:
    """Its arrays of light are (samples, 3 colours): what each sample's analyzer lets through."""

    def __init__(
        self,
        problem: Problem,
        views: Sequence[View],
        scene: DeviceScene,
        windows: Windows,
        maps: mi.Float,
        parameters: MapParameters,
        tracer: Tracer,
    ) -> None:
        """`scene` has these `views`, which may be only some of the problem's."""
        self.job, self.views, self.scene, self.windows = problem.job, views, scene, windows
        self.maps, self.tracer = maps, tracer
        # All Jacobians share their paths, or their noise would tell apart what the photos cannot.
        self._sampling = tracer.sampling(tracer.paths)
        self._rows = self._rows_of(shot_rows)
        self.stokes = self._per_sample(self._launch(render, scene))
        self.light = self._measured(self.stokes, self._rows)
        other = tracer.render(scene, maps, windows.pixels, 4 * tracer.paths)
        self.render = self._measured(self._per_sample(other), self._rows)
        """For the residual, from more paths, and other ones."""

        shares, *by_texel = self._launch(_by_texel, scene, parameters.without("albedo"))
        shares, facing, self.normal = self._per_sample(shares)
        self.covered, self.recovered, self.metallic = shares.T
        """The shares of each sample that show a surface, a recovered material, and metal."""
        self.facing, self.on_outline = facing[:, 0], self.covered < 1 - 1e-3
        self.by_texel = [self._measured(self._per_sample(one), self._rows) for one in by_texel]
        """The derivatives by the maps' parameters under a window."""
        self.texel_spreads = [kind.detail for kind in parameters.without("albedo").kinds]
        """How far each of those may be from the maps."""
        self.diffuse = self.gloss = np.zeros_like(self.light)
        """The light that the recovered albedo colours, and the rest of what those surfaces send."""
        if "albedo" in parameters.maps:
            # By its logarithm and along whole paths, so that it can undo a change of the light.
            change = parameters.packed(_only_albedo(parameters.channels(maps)))
            stokes = self._per_sample(self._launch(render_derivative, scene, change))
            both = self._measured(stokes, self._rows) * (self.recovered > 0)[:, None]
            self.by_texel += [both * unit for unit in np.eye(3, dtype=np.float32)]
            self.texel_spreads += [1e3] * 3
            own = self.light * (self.recovered > 0)[:, None]
            self.diffuse, self.gloss = both.clip(0), (own - both).clip(0)

    def match_colors(self) -> None:
        """Scale the model to each tie point's colour in the photos, which the maps may lack.

        This is for finding photos that are far off, so shading and gloss count too. Later steps
        take back what only those have shown.
        """
        self._texture_gradient, self.gloss = self.windows.gradient, 0 * self.gloss
        tie = self.windows.tie[self.windows.window]
        photo, render = (
            np.stack(
                [np.bincount(tie, channel) for channel in np.abs(color).T * ~self.on_outline],
                axis=1,
            )
            for color in (self.windows.value, self.light)
        )
        usual = np.abs(self.windows.value).sum(axis=0) / np.abs(self.light).sum(axis=0).clip(1e-30)
        little = np.abs(self.light).mean() / 100
        factor = ((photo + little * usual) / (render + little + 1e-30)).astype(np.float32)[tie]
        laplacian, along, self.light, self.render, *self.by_texel = (
            color * factor for color in (*self.curvatures, self.light, self.render, *self.by_texel)
        )
        self.curvatures = laplacian, along

    @property
    def level(self) -> Array:
        """How bright each sample is. One of S1 to S3 is as noisy as S0 is bright.

        Photo and model count alike, so that a highlight that either lacks is as large an error.
        """
        mean = (self.windows.value + self.light) / 2
        return np.where(self._rows[0, :, None] == 0, self.stokes[0], mean).clip(0)

    def change(self, motion: Array) -> Array:
        """How the samples' values change if the windows move, by (windows, 2) pixels."""
        moved = np.einsum("na,nac->nc", motion[self.windows.window], self._texture_gradient)
        return np.asarray(moved, np.float32)

    @cached_property
    def _texture_gradient(self) -> Array:
        """The photos' gradient, less its trend in each region.

        That trend is shading, which a lamp placed by eye changes just as a motion would.
        """
        windows, level = self.windows, self.level[:, None] * ~self.on_outline[:, None, None]
        gradient = windows.gradient.copy()
        for _, rows in windows.layers:
            region = windows.region[windows.window[rows]]
            rises, levels = np.zeros((2, region.max() + 1, 2, 3))
            np.add.at(rises, region, gradient[rows] * (level[rows] > 0))
            np.add.at(levels, region, level[rows])
            gradient[rows] -= level[rows] * (rises / levels.clip(1e-30))[region]
        return gradient

    @cached_property
    def stray_light(self) -> Array:
        """What a unit of radiance from all sides adds."""
        scene = replace(self.job.scene, ambience=Ambience((0, 0, 0), (1, 1, 1)))
        return self.rendered(replace(self.scene.corrected(scene, self.views), lamps=None))

    @cached_property
    def curvatures(self) -> tuple[Array, Array]:
        """The render's Laplacian by each photo's pixels, and by a tie point's usual pixel.

        The latter is the same piece of the surface in all photos. A photo's own Laplacian would
        share the residual's noise.
        """
        windows, pixels = self.windows, self.windows.pixels
        slides = windows.slides.transpose(1, 2, 0).astype(float)
        axes, metrics = np.linalg.svd(slides)[0], np.zeros((len(windows.triangle), 2, 2))
        np.add.at(metrics, windows.tie, slides.swapaxes(1, 2) @ slides)
        usual = np.linalg.pinv(metrics / np.bincount(windows.tie)[:, None, None])[windows.tie]
        along = axes.swapaxes(1, 2) @ slides
        shares = np.einsum("nas,nst,nat->na", along, usual, along).astype(np.float32)
        steps, found = np.array(pixels.span)[windows.window, None] / SIDE, []
        for axis in np.pad(axes, ((0, dr.width(pixels) - len(axes)), (0, 0), (0, 0))).T:
            total = -2 * self.light
            for direction in (axis.T, -axis.T):
                step = mi.Vector2f(upload_columns(direction)) * pixels.span / SIDE
                moved = replace(pixels, corner=pixels.corner + step)
                dr.make_opaque(moved)
                light = self.tracer.frozen(render, self.scene, self.maps, moved, self._sampling)
                total = total + self._measured(self._per_sample(light), self._rows)
            found.append(total / steps**2)
        return np.sum(found, axis=0), np.einsum("anc,na->nc", found, shares[windows.window])

    def per_photo(self, function: Callable[[Shot, slice], Array]) -> Array:
        """A function of each photo's shot and samples, joined along its last axis but one."""
        parts = (function(self.job.shots[layer.shot], rows) for layer, rows in self.windows.layers)
        return np.concatenate(list(parts), axis=-2)

    def lit_by(self, names: Collection[str]) -> DeviceScene:
        """The scene with all light off but these lamps'."""
        views = [
            replace(
                view,
                lamps=tuple(
                    a if a.name in names else replace(a, power=(0, 0, 0)) for a in view.lamps
                ),
            )
            for view in self.views
        ]
        return self.scene.corrected(replace(self.job.scene, ambience=Ambience((0, 0, 0))), views)

    def rendered(self, scene: DeviceScene) -> Array:
        return self._measured(self._per_sample(self._launch(render, scene)), self._rows)

    def direct_derivatives(
        self, shaded: Shaded, count: int, scene: DeviceScene | None = None, repeats: int = 1
    ) -> list[Array]:
        """Of the light that `shaded` gives, by each of its `count` changes, where they are 0.

        The `repeats` after the first have other paths.
        """
        fixed = _derivatives(shaded, count), scene or self.scene, self.maps, self.windows.pixels
        more = (self.tracer.sampling(self.tracer.paths) for _ in range(repeats - 1))
        launches = [self.tracer.frozen(*fixed, sampling) for sampling in (self._sampling, *more)]
        columns = map(mean_of, zip(*launches, strict=True))
        return [self._measured(self._per_sample(column), self._rows) for column in columns]

    @cached_property
    def material(self) -> Array:
        """For each sample, the name of its tie point's."""
        windows, scene = self.windows, self.job.scene
        indices = np.concatenate([mesh.materials for mesh in scene.meshes])[windows.triangle]
        names: Array = np.take([m.name for m in scene.materials], indices[windows.tie])
        return np.asarray(names[windows.window])

    def by_filter_angle(self, names: Collection[str]) -> Array:
        """The derivative by one angle that turns the filters of all these lamps or sheets."""
        scene = self.scene.turning(names, self.job.scene, self.views)
        stokes = self._per_sample(self._launch(render_derivative, scene, None))
        return self._measured(stokes, self._rows)

    def through(self, rows: Rows) -> Array:
        """The light through other analyzers, such as the derivatives of the shots' own."""
        return self._measured(self.stokes, self._rows_of(rows))

    def _launch(self, kernel: Callable[..., Any], scene: DeviceScene, *more: Any) -> Any:
        pixels = self.windows.pixels
        return self.tracer.frozen(kernel, scene, self.maps, pixels, self._sampling, *more)

    def _per_sample(self, light: Stokes) -> Array:
        """A derivative that is 0 everywhere has only one pixel."""
        return np.array([np.array(c).T.take(self.windows.window, 0, mode="clip") for c in light])

    def _rows_of(self, rows: Rows) -> Array:
        windows, (x, y) = self.windows, self.windows.slope
        parts = (
            rows(
                self.job.shots[layer.shot], x[windows.window[at]], y[windows.window[at]], layer.turn
            )
            for layer, at in windows.layers
        )
        return np.concatenate([np.empty((4, 0), np.float32), *parts], axis=1)

    def _measured(self, stokes: Array, rows: Array) -> Array:
        color = np.asarray((rows[: len(stokes), :, None] * stokes).sum(axis=0))
        # With no photo in colour, each of the three channels is taken to be that grey.
        if not all(layer.grey for layer, _ in self.windows.layers):
            for at in (at for layer, at in self.windows.layers if layer.grey):
                color[at] = (color[at] @ LUMINANCE)[:, None]
        return color


@cache  # A kernel's recordings are kept by its identity.
def _derivatives(shaded: Shaded, count: int) -> Callable[..., list[Stokes]]:
    def kernel(
        scene: DeviceScene, maps: mi.Float, pixels: Pixels, sampling: Sampling
    ) -> list[Stokes]:
        direct = DirectLight(scene, maps, visibility(scene, maps, pixels, sampling))
        _, columns = jacobian(partial(shaded, direct), [mi.Float(0) for _ in range(count)])
        dr.eval(columns)
        return [pixel_means(column, sampling) for column in columns]

    return kernel


def _only_albedo(texel: list[mi.Float]) -> list[mi.Float]:
    albedo = CHANNELS["albedo"]
    return [value * (albedo.start <= index < albedo.stop) for index, value in enumerate(texel)]


def _by_texel(
    scene: DeviceScene,
    maps: mi.Float,
    pixels: Pixels,
    sampling: Sampling,
    parameters: MapParameters,
) -> list[Stokes]:
    """The shares of `Linearization`, then the direct light's derivatives by the parameters."""
    direct = DirectLight(scene, maps, visibility(scene, maps, pixels, sampling))
    _, columns = jacobian(
        lambda values: direct.light(direct.bsdf(parameters.to_texel(values, direct.texel))),
        parameters.from_texel(direct.texel),
    )
    metallic, recovered = direct.own.metallic, direct.footprint.valid
    is_voted = "metallic" in scene.materials.solved and "metallic" not in parameters.maps
    if metallic is not None and not is_voted:
        metallic = dr.select(metallic > BARE_METAL, 1.0, 0.0)
    shares = (dr.select(on, 1.0, 0.0) for on in (direct.lands, recovered))
    metal = dr.select(recovered, 0 if metallic is None else metallic, mi.Float(0))
    found = [
        [mi.Color3f(*shares, metal), mi.Color3f(direct.facing), mi.Color3f(direct.normal)],
        *columns,
    ]
    dr.eval(found)
    return [pixel_means(one, sampling) for one in found]
