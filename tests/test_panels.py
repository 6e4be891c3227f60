"""The panels' drawing code, against this Blender's own description of its layouts.

The module has no window, so a stand-in layout checks each call's names and notes the buttons.
"""

from types import SimpleNamespace

import bpy
import pytest
from studio import add_camera, add_light, add_mesh, new_material

from dppt import ui
from dppt.dppt_addon.jobs.run import Order, Run
from dppt.operators import session
from dppt.ui import readiness


class Layout:
    def __init__(self, buttons):
        vars(self)["buttons"] = buttons

    def __setattr__(self, name, value):
        assert name in bpy.types.UILayout.bl_rna.properties

    def __getattr__(self, function):
        def call(*arguments, **keywords):
            assert set(keywords) <= set(
                bpy.types.UILayout.bl_rna.functions[function].parameters.keys()
            )
            icons = bpy.types.UILayout.bl_rna.functions["label"].parameters["icon"].enum_items
            assert keywords.get("icon", "NONE") in icons
            if function in ("prop", "prop_enum"):
                assert arguments[1] in arguments[0].bl_rna.properties
            if function == "operator":
                group, name = arguments[0].split(".")
                self.buttons.add(getattr(getattr(bpy.ops, group), name).get_rna_type().name)
                return SimpleNamespace()
            return (self, self) if function == "panel" else self

        return call


def buttons():
    found = set()
    members = {
        name: getattr(bpy.context, name)
        for name in ("scene", "object", "preferences", "window_manager")
    }
    context = SimpleNamespace(region=SimpleNamespace(width=280), **members)
    readiness._refresh()
    for kind in ui.CLASSES:
        if not issubclass(kind, bpy.types.UIList):
            of_kind = (o for o in context.scene.objects if o.type == getattr(kind, "kind", o.type))
            own = SimpleNamespace(**vars(context) | {"object": next(of_kind, None)})
            if own.object or not hasattr(kind, "kind"):
                kind.draw(SimpleNamespace(layout=Layout(found)), own)
    return found


@pytest.fixture
def cube(scene):
    session.current.devices = {"cuda": "None here.", "cpu": ""}
    add_camera().dppt.filter = "LINEAR"
    add_light().dppt.filter = "LINEAR"
    yield add_mesh("cube", new_material(), calc_uvs=False)
    session.forget()
    session.current.devices = None


def test_the_checklist_offers_its_fixes(cube):
    assert {"Add Photos", "Unwrap", "Optimize", "Set Filter"} <= buttons()
    assert "Find Missing Files" in {o.button for o in with_a_shot()}


def with_a_shot():
    shot = bpy.context.scene.dppt.shots.add()
    shot.photo, shot.select = "gone.png", True
    assert {"Look Through", "Copy to Selected"} <= buttons()
    return readiness.latest()


def test_a_run_offers_stop_and_cancel_in_place_of_optimize(cube):
    session.current.watches["main"] = session.Watch(Run(Order("solve")), None, None)
    assert buttons() & {"Optimize", "Stop and Keep", "Cancel"} == {"Stop and Keep", "Cancel"}


def test_a_machine_with_no_device_gets_its_fix(cube):
    session.current.devices = {"cuda": "None here.", "metal": "None here.", "cpu": "Install LLVM."}
    buttons()
    assert readiness.latest()[-1].message == "Install LLVM."
