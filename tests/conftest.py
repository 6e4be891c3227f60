import os

import OpenImageIO  # noqa: F401  (Before bpy, which puts its own copy on the path.)
import pytest

from dppt.dppt_addon.jobs import devices

devices.activate(os.environ.get("DPPT_TEST_DEVICE", "auto"))


@pytest.fixture(scope="session")
def addon():
    pytest.importorskip("bpy")
    import dppt

    dppt.register()
    yield
    dppt.unregister()


@pytest.fixture
def scene(addon):
    """An empty Blender scene."""
    import bpy

    bpy.ops.wm.read_homefile(use_empty=True, use_factory_startup=True)
    return bpy.context.scene
