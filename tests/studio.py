"""Building Blender scenes, and rendering them both with Cycles and with DPPT."""

import bpy
import numpy as np
from mathutils import Vector
from models import blocks, traced

from dppt.dppt_addon.blender.pipeline import make_job
from dppt.dppt_addon.model.settings import Settings
from dppt.dppt_addon.photos.files import read_image


def link(name, data, location=(0, 0, 0), aim=None, **attributes):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    obj.location = location
    if aim is not None:
        obj.rotation_euler = (Vector(location) - Vector(aim)).to_track_quat("Z", "Y").to_euler()
    return assign(obj, **attributes)


def assign(owner, **attributes):
    for name, value in attributes.items():
        setattr(owner, name, value)
    return owner


def add_camera(location=(0.8, -4, 3), name="Camera", **attributes):
    camera = link(name, assign(bpy.data.cameras.new(name), **attributes), location, (0, 0, 0.3))
    bpy.context.scene.camera = bpy.context.scene.camera or camera
    return camera


def add_light(kind="POINT", location=(2, -1.5, 3), name="Light", **attributes):
    defaults = {"energy": 3 if kind == "SUN" else 300}
    light = assign(bpy.data.lights.new(name, kind), **defaults | attributes)
    return link(name, light, location, (0, 0, 0))


def add_mesh(kind, material=None, **options):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**options)
    obj = bpy.context.object
    if kind in ("uv_sphere", "monkey"):
        obj.data.shade_smooth()
    if material is not None:
        obj.data.materials.append(material)
    return obj


def with_nodes(owner):
    if bpy.app.version < (5, 0):
        owner.use_nodes = True
    return owner


def node(owner, kind, inputs=(), **attributes):
    """Inputs are values or output sockets."""
    tree = getattr(owner, "node_tree", owner)
    return feed(assign(tree.nodes.new(f"ShaderNode{kind}"), **attributes), inputs)


def feed(target, inputs):
    for name, value in dict(inputs).items():
        if isinstance(value, bpy.types.NodeSocket):
            target.id_data.links.new(value, target.inputs[name])
        else:
            target.inputs[name].default_value = value
    return target


def principled(material):
    return material.node_tree.nodes["Principled BSDF"]


def new_material(name="Material", inputs=()):
    material = with_nodes(bpy.data.materials.new(name))
    feed(principled(material), {"Base Color": (0.5, 0.4, 0.3, 1), **dict(inputs)})
    return material


def set_surface(owner, shader):
    feed(owner.node_tree.get_output_node("CYCLES"), {"Surface": shader.outputs[0]})


def new_world(color=(0.4, 0.5, 0.6, 1)):
    world = bpy.context.scene.world = with_nodes(bpy.data.worlds.new("World"))
    feed(world.node_tree.nodes["Background"], {"Color": color})
    return world


def new_image(pixels, space="Non-Color", is_float=True):
    height, width, _ = pixels.shape
    image = bpy.data.images.new("Image", width, height, float_buffer=is_float)
    image.colorspace_settings.name = space
    image.pixels = np.dstack([pixels, np.ones((height, width))])[::-1].ravel()
    image.pack()
    return image


def patches(side=4, seed=0):
    return np.random.default_rng(seed).uniform(0.1, 0.9, (side, side, 3))


def bumps(side=4):
    normal = np.dstack([(patches(side, 1)[..., :2] - 0.5) * 1.2, np.ones((side, side))])
    return normal / np.linalg.norm(normal, axis=2, keepdims=True) / 2 + 0.5


def exported():
    return make_job(bpy.context, [], Settings(), needs_photos=False)


def cycles(folder):
    scene = bpy.context.scene
    assign(scene.render, engine="CYCLES", filepath=str(folder / "cycles.exr"))
    scene.render.image_settings.file_format = "OPEN_EXR"
    assign(scene.cycles, samples=128, use_denoising=False, use_adaptive_sampling=False)
    assign(scene.cycles, pixel_filter_type="BOX", sample_clamp_indirect=0, blur_glossy=0)
    scene.cycles.diffuse_bounces = scene.cycles.glossy_bounces = 12
    bpy.ops.render.render(write_still=True)
    return np.float32(read_image(folder / "cycles.exr")[0])


def assert_like_cycles(folder, size=(64, 48), detail=0.07, warnings=0):
    """The mean within 6%, and the picture too, in squares of 4 pixels."""
    assign(bpy.context.scene.render, resolution_x=size[0], resolution_y=size[1])
    job = exported()
    assert len(job.scene.warnings) == warnings, job.scene.warnings
    ours, theirs = traced(job.scene, job.shots[0], size, paths=128, depth=14)[1], cycles(folder)
    ratio = ours.mean(axis=(0, 1)) / theirs.mean(axis=(0, 1))
    error = np.abs(blocks(ours, 4) - blocks(theirs, 4)).mean() / theirs.mean()
    print(f"ratio {ratio.round(3)} error {error:.3f}")
    assert np.abs(ratio - 1).max() < 0.06, ratio
    assert error < detail
    return job
