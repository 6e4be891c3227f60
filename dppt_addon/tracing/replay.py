"""Steps 2 and 3 of DPPT (Rao et al., ECCV 2026): fold the suffix cache, then replay the path.

Path replay backpropagation finds the light behind a vertex by dividing the vertex out of the
path's total. A diffuse surface and a polarizer have no inverse, so that light is stored instead.
Both steps read the path's records, and trace no ray.
"""

import drjit as dr
import mitsuba as mi

from ..optics.stokes import Stokes
from .cache import Cache
from .derivatives import Derivatives, TexelDerivative
from .records import Subpath


@dr.syntax
def fold(
    subpath: Subpath, beyond: Stokes, suffixes: Cache[Stokes] | None = None
) -> tuple[Stokes, Cache[Stokes]]:
    """The light that leaves the first vertex, and for each vertex that which leaves the next.

    Inside a loop, where no cache can be made, the one for the `suffixes` must be given.
    """
    leaving, index = dr.copy(beyond), mi.UInt32(subpath.length)
    suffixes = suffixes or Cache(leaving, subpath.vertices.size)
    while dr.hint(index > 0, exclude=[subpath]):
        index -= 1
        suffixes.write(index, leaving)
        leaving = subpath.vertices.read(index).leaving(leaving)
    return leaving, suffixes


@dr.syntax
def replay(
    subpath: Subpath, suffixes: Cache[Stokes], prefix: Stokes, derivatives: Derivatives
) -> TexelDerivative:
    """Differentiate `prefix` times the light that leaves the first vertex.

    Returns the term of the first vertex on a recovered material, for estimating the Hessian.
    """
    prefix, first, index = dr.copy(prefix), derivatives.nothing(), mi.UInt32(0)
    while dr.hint(index < subpath.length, exclude=[subpath, suffixes, derivatives]):
        vertex = subpath.vertices.read(index)
        first = first.or_else(derivatives.add(vertex, prefix, suffixes.read(index)))
        prefix = vertex.advanced(prefix)
        index += 1
    return first
