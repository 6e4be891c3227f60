"""The commands behind `dppt` and `blender -b -c dppt`."""
