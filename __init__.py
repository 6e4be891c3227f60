"""DPPT for Blender: materials from polarized photographs.

Everything is imported on registration, so that `dppt solve` runs where there is no Blender.
"""


def register() -> None:
    from . import registration

    registration.register()


def unregister() -> None:
    from . import registration

    registration.unregister()
