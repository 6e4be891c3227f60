"""The operators. Each checks, calls and reports; the work is done elsewhere."""

from . import optimize, shots

CLASSES = (*shots.CLASSES, *optimize.CLASSES)
