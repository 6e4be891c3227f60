"""Plain dataclasses over NumPy, shared by Blender's process and the worker."""
