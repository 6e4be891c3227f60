"""Forward mode: the derivative of the light by one parameter, folded beside the light itself."""

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, darkness
from .derivatives import rate_by_angle, shaded
from .paths import begin, first_rates, trace
from .pixels import Samples, pixel_means
from .records import Stretch, Vertex
from .sampling import Sampling, finite
from .stage import Stage
from .views import Pixels


def render_rate(
    stage: Stage, maps: mi.Float | None, pixels: Pixels, sampling: Sampling, change: mi.Float | None
) -> Stokes:
    """The derivative of `render`, as the maps move along `change` and the stage's filter turns."""
    samples = Samples.of(stage, pixels, sampling)
    first, head = begin(stage, samples.sight, samples.random)
    light, rate = _fold(stage, maps, change, trace(stage, maps, head))
    rate = first.filtered(rate)
    if stage.turns:
        rate = add(rate, first_rates(stage, samples.sight).carry(light))
    rate = [finite(component) for component in samples.sight.to_image(rate)]
    dr.eval(rate)
    return pixel_means(rate, sampling)


@dr.syntax
def _fold(
    stage: Stage, maps: mi.Float | None, change: mi.Float | None, stretch: Stretch
) -> tuple[Stokes, Stokes]:
    """L = E + B L, and so dL = dE + dB L + B dL."""
    light, rate = darkness(stage.components), darkness(stage.components)
    index = mi.UInt32(stretch.length)
    while dr.hint(index > 0, exclude=[stage, maps, change, stretch]):
        index -= 1
        vertex = stretch.vertices.read(index)
        carried = vertex.factor(vertex.onward.filtered(rate))
        rate = add(_local_rate(stage, maps, change, vertex, light), carried)
        light = vertex.leaving(light)
    return light, rate


def _local_rate(
    stage: Stage, maps: mi.Float | None, change: mi.Float | None, vertex: Vertex, suffix: Stokes
) -> Stokes:
    rate = darkness(stage.components) if vertex.rates is None else rate_by_angle(vertex, suffix)
    if change is None:
        return rate
    point = stage.geometry.point(vertex.hit)
    footprint, width = stage.materials.footprint(point), stage.materials.width
    texel = footprint.read(maps, width)
    dr.enable_grad(texel)
    dr.set_grad(texel, footprint.read(change, width))
    found = dr.forward_to(shaded(stage, vertex, point, texel, suffix), flags=_LENIENT)
    return add(rate, [dr.select(footprint.valid, finite(part), 0) for part in found])


_LENIENT = dr.ADFlag.Default | dr.ADFlag.AllowNoGrad
