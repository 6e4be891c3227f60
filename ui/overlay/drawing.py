"""Shaders, textures and simple shapes."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache
from typing import Any, TypeVar

import blf
import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ...dppt_addon.common.color import from_srgb
from ...dppt_addon.model.scene import Array

Kept = TypeVar("Kept")
Color = tuple[float, float, float, float]
Box = tuple[float, float, float, float]
"""Left, bottom, right and top."""

_LINEAR = from_srgb(np.arange(256, dtype=np.float32) / 255)
_kept: dict[str, tuple[object, Hashable, Any]] = {}

_SURFACE_VERTEX = """
void main() {
  vec4 view = ModelViewMatrix * vec4(position, 1.0);
  place = view.xyz;
  facing = mat3(ModelViewMatrix) * normal;
  coordinates = uv;
  /* A little toward the eye, to win the depth test against the mesh itself. */
  bool perspective = ProjectionMatrix[3][3] == 0.0;
  toward_eye = perspective ? -view.xyz : vec3(0.0, 0.0, 1.0);
  gl_Position = ProjectionMatrix * vec4(view.xyz * (perspective ? 0.999 : 1.0), 1.0);
  gl_Position.z -= 2e-6 * gl_Position.w;
}
"""
_SURFACE_FRAGMENT = """
void main() {
  vec3 eye = normalize(toward_eye), n = normalize(facing);
  n = faceforward(n, -eye, n);
  vec4 color = texture(image, fract(coordinates));
#ifdef LIT
  /* The alpha is the roughness. Tangents come from how place and UV change across the screen. */
  vec3 a = cross(dFdy(place), n), b = cross(n, dFdx(place));
  vec2 du = dFdx(coordinates), dv = dFdy(coordinates);
  float side = sign(dot(dFdx(place), a));
  vec3 tilt = 2.0 * texture(normals, fract(coordinates)).xyz - 1.0;
  n = normalize(side * (tilt.x * normalize(a * du.x + b * dv.x + 1e-20)
                        + tilt.y * normalize(a * du.y + b * dv.y + 1e-20)) + tilt.z * n);
  vec3 light = normalize(eye + vec3(-0.4, 0.5, 0.0));
  float alpha2 = pow(color.a, 4.0), cosine = dot(n, normalize(light + eye));
  float gloss = 0.01 * alpha2 / pow(cosine * cosine * (alpha2 - 1.0) + 1.0, 2.0);
  result = vec4((color.rgb + gloss) * (0.1 + 0.9 * max(dot(n, light), 0.0)), 1.0);
#else
  result = vec4(color.rgb * (0.6 + 0.4 * sqrt(abs(dot(n, eye)))), color.a);
#endif
}
"""


@cache
def surface_shader(lit: bool) -> gpu.types.GPUShader:
    """Paints an image on a mesh: nearly flat, or `lit` as an albedo with roughness and normals."""
    between = gpu.types.GPUStageInterfaceInfo("dppt_between")
    for name in ("place", "facing", "toward_eye"):
        between.smooth("VEC3", name)
    between.smooth("VEC2", "coordinates")
    info = gpu.types.GPUShaderCreateInfo()
    for name in ("ModelViewMatrix", "ProjectionMatrix"):
        info.push_constant("MAT4", name)
    for index, attribute in enumerate((("VEC3", "position"), ("VEC3", "normal"), ("VEC2", "uv"))):
        info.vertex_in(index, *attribute)
    info.sampler(0, "FLOAT_2D", "image")
    if lit:
        info.define("LIT", "1")
        info.sampler(1, "FLOAT_2D", "normals")
    info.vertex_out(between)
    info.fragment_out(0, "VEC4", "result")
    info.vertex_source(_SURFACE_VERTEX)
    info.fragment_source(_SURFACE_FRAGMENT)
    return gpu.shader.create_from_info(info)


def kept(name: str, source: object, choices: Hashable, make: Callable[[], Kept]) -> Kept:
    """What `make` gave, for as long as the source is the same object and the choices are equal."""
    if name not in _kept or _kept[name][0] is not source or _kept[name][1] != choices:
        _kept[name] = source, choices, make()
    made: Kept = _kept[name][2]
    return made


def drop(*names: str) -> None:
    for name in names:
        _kept.pop(name, None)


def release() -> None:
    _kept.clear()
    surface_shader.cache_clear()


def texture(colors: Array, alpha: Array | float = 1.0) -> gpu.types.GPUTexture:
    """From linear floats or sRGB bytes, top row first."""
    height, width = colors.shape[:2]
    pixels = np.empty((height, width, 4), np.float32)
    pixels[::-1, :, :3] = _LINEAR.take(colors) if colors.dtype == np.uint8 else colors
    pixels[::-1, :, 3] = alpha
    buffer = gpu.types.Buffer("FLOAT", pixels.size, pixels.ravel())
    return gpu.types.GPUTexture((width, height), format="RGBA16F", data=buffer)


def picture(image: gpu.types.GPUTexture, box: Box) -> None:
    """With our own shader, as Blender's versions disagree on the colour space of theirs."""
    shader = surface_shader(lit=False)
    shader.bind()
    shader.uniform_sampler("image", image)
    corners = {
        "position": [(x, y, 0) for x, y in _corners(box)],
        "normal": [(0, 0, 1)] * 4,
        "uv": _corners((0, 0, 1, 1)),
    }
    batch_for_shader(shader, "TRI_STRIP", corners).draw(shader)


def rectangle(box: Box, color: Color) -> None:
    shader = gpu.shader.from_builtin("UNIFORM_COLOR")
    shader.uniform_float("color", color)
    batch_for_shader(shader, "TRI_STRIP", {"pos": _corners(box)}).draw(shader)


def lines(points: Array, color: Color, kind: str = "LINES") -> None:
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", 1.5 * bpy.context.preferences.system.ui_scale)
    shader.uniform_float("color", color)
    batch_for_shader(shader, kind, {"pos": np.ascontiguousarray(points, np.float32)}).draw(shader)


def text(words: str, x: float, y: float, anchor: float = 0, brightness: float = 0.9) -> None:
    """`anchor` is the share of the words that lies left of `x`."""
    preferences = bpy.context.preferences
    blf.size(0, preferences.ui_styles[0].widget.points * preferences.system.ui_scale)
    blf.color(0, brightness, brightness, brightness, 1)
    blf.position(0, round(x - anchor * blf.dimensions(0, words)[0]), round(y), 0)
    blf.draw(0, words)
    gpu.state.blend_set("ALPHA")  # Drawing text turns it off.


def _corners(box: Box) -> Sequence[tuple[float, float]]:
    left, bottom, right, top = box
    return (left, bottom), (right, bottom), (left, top), (right, top)
