"""Steps 2 and 3 of DPPT (Rao et al., ECCV 2026): fold the suffix cache, then replay the path.

Path replay backpropagation finds the light behind a vertex by dividing the vertex out of the
path's total. A diffuse surface and a polarizer have no inverse, so that light is stored instead.
Both steps read the path's records, and trace no ray.
"""

from dataclasses import dataclass

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes, add, measure, unpolarized
from .cache import Cache
from .maps import Footprint
from .paths import Path, Vertex, scatter_beams
from .stage import Stage


@dataclass
class Sensitivity:
    """The derivative by the interpolated texel at one vertex."""

    footprint: Footprint
    texel: mi.ArrayXf
    derivative: mi.ArrayXf


@dr.syntax
def fold(path: Path, components: int) -> tuple[Stokes, Cache[Stokes]]:
    """The light that reaches the camera, and the light that reaches each vertex from the next."""
    leaving = unpolarized(mi.Color3f(0), components)
    suffixes, index = Cache(leaving, path.vertices.size), mi.UInt32(path.length)
    while dr.hint(index > 0, exclude=[path]):
        index -= 1
        vertex = path.vertices.read(index)
        arriving = vertex.onward.carry(leaving)
        suffixes.write(index, arriving)
        leaving = add(vertex.direct, vertex.factor(arriving))
    return path.first.carry(leaving), suffixes


@dr.syntax
def replay(
    stage: Stage,
    maps: mi.Float,
    path: Path,
    suffixes: Cache[Stokes],
    adjoint: Stokes,
    gradient: mi.Float,
) -> Sensitivity:
    """Add the derivative of `adjoint` times the path's light to `gradient`.

    Returns the term of the first vertex on a recovered material, for estimating curvature.
    """
    prefix, outgoing = path.first.carry_row(adjoint), mi.Vector3f(path.outgoing)
    nothing = dr.zeros(mi.ArrayXf, (stage.materials.width, 1))
    first = Sensitivity(dr.zeros(Footprint), nothing, mi.ArrayXf(nothing))
    index = mi.UInt32(0)
    while dr.hint(index < path.length, exclude=[stage, maps, path, suffixes, gradient]):
        vertex = path.vertices.read(index)
        local = _differentiate(stage, maps, vertex, outgoing, prefix, suffixes.read(index))
        local.footprint.add(gradient, local.derivative)
        first = dr.select(first.footprint.valid, first, local)
        prefix = vertex.onward.carry_row(vertex.factor.transposed()(prefix))
        outgoing = -vertex.incoming
        index += 1
    return first


def _differentiate(
    stage: Stage,
    maps: mi.Float,
    vertex: Vertex,
    outgoing: mi.Vector3f,
    prefix: Stokes,
    suffix: Stokes,
) -> Sensitivity:
    """Of prefix (E + B suffix), with only this vertex's texel attached."""
    point = stage.geometry.point(vertex.hit)
    footprint = stage.materials.footprint(point)
    texel = footprint.read(maps, stage.materials.width)
    attached = mi.ArrayXf(texel)
    dr.enable_grad(attached)
    surface = stage.materials.surface(point, outgoing, attached, mi.Bool(True))
    direct = scatter_beams(surface, outgoing, vertex.beams, stage.components)
    indirect = surface.scatter(outgoing, vertex.incoming, vertex.weight)(suffix)
    dr.backward(dr.sum(measure(prefix, add(direct, indirect))))
    return Sensitivity(footprint, texel, finite(dr.grad(attached)))


def finite(value: mi.ArrayXf) -> mi.ArrayXf:
    """One NaN would spread through every map."""
    return dr.select(dr.isfinite(value), value, 0)
