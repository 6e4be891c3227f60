"""How long the installed extension holds Blender's main thread. It needs a window.

blender --python benchmarks/interface.py
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import bpy

SHOTS = 500

package = next(name for name in sys.modules if name.endswith("dppt.registration")).rpartition(".")[
    0
]
session = sys.modules[f"{package}.operators.session"]
times: dict[str, list[float]] = {}


def clock(owner: Any, name: str, label: str) -> None:
    """Note how long each call of a function takes."""
    function = getattr(owner, name)

    def timed(*arguments: Any) -> Any:
        began = time.perf_counter()
        result = function(*arguments)
        times.setdefault(label, []).append(time.perf_counter() - began)
        return result

    # Blender counts a panel's arguments.
    setattr(
        owner,
        name,
        (lambda self, context: timed(self, context)) if isinstance(owner, type) else timed,
    )


def once(label: str, action: Callable[[], object]) -> None:
    began = time.perf_counter()
    action()
    times[label] = [time.perf_counter() - began]


def run(label: str) -> Iterator[float]:
    """Also notes the gaps between turns of the event loop, which include Blender's own drawing."""
    once(f"{label}: click", bpy.ops.dppt.optimize)
    while session.running("main"):
        began = time.perf_counter()
        yield 0.01
        times.setdefault(f"{label}: event loop", []).append(time.perf_counter() - began - 0.01)
    assert not session.current.failures, session.current.failures
    assert session.current.live, "The run ended before it showed any maps."


def steps() -> Iterator[float]:
    window = bpy.context.window_manager.windows[0]
    area = next(area for area in window.screen.areas if area.type == "VIEW_3D")
    area.spaces.active.show_region_ui = True
    yield 1
    next(region for region in area.regions if region.type == "UI").active_panel_category = "DPPT"
    with bpy.context.temp_override(window=window):
        bpy.ops.dppt.load_example()
    while session.running("main"):
        yield 0.1
    settings, overlay = window.scene.dppt, sys.modules[f"{package}.ui.overlay"]
    clock(session, "poll", "timer, with writing back")
    clock(overlay.surfaces, "draw", "overlay on surfaces")
    clock(overlay.cards, "draw", "overlay's cards")
    for _ in range(10):
        session.redraw()
        began = time.perf_counter()
        yield 0.01
        times.setdefault("idle redraw: event loop", []).append(time.perf_counter() - began - 0.01)
    settings.seconds, settings.size = 35, 1024
    yield from run("1024 texels")

    count = len(settings.shots)
    for index in range(count, SHOTS):
        shot = settings.shots.add()
        for name in ("photo", "camera", "analyzer", "light"):
            setattr(shot, name, getattr(settings.shots[index % count], name))
    clock(bpy.types.DPPT_PT_optimize, "draw", f"panel with {SHOTS} shots")
    clock(sys.modules[f"{package}.ui.readiness"], "obstacles", f"checklist with {SHOTS} shots")
    for _ in range(20):
        session.redraw(only_panels=True)
        yield 0.1

    ball = next(obj for obj in window.scene.objects if obj.type == "MESH")
    ball.modifiers.new("Fine", "SUBSURF").levels = 4
    fine = bpy.data.meshes.new_from_object(
        ball.evaluated_get(bpy.context.evaluated_depsgraph_get())
    )
    ball.modifiers.clear()
    ball.data = fine
    bpy.ops.dppt.revert()
    ball.display_type = "BOUNDS"  # Or a software renderer would still be drawing it.
    yield 2
    once(f"{len(fine.loop_triangles)} triangles: click", bpy.ops.dppt.optimize)
    bpy.ops.dppt.cancel()
    for label, found in times.items():
        median, longest = sorted(found)[len(found) // 2], max(found)
        print(
            json.dumps(
                {
                    label: {
                        "median ms": round(median * 1e3, 1),
                        "longest ms": round(longest * 1e3, 1),
                    }
                }
            )
        )
    bpy.ops.wm.quit_blender()


if __name__ == "__main__":
    view = bpy.context.preferences.view
    view.show_splash = view.use_save_prompt = bpy.context.preferences.use_preferences_save = False
    script = steps()
    bpy.app.timers.register(lambda: next(script, None))
