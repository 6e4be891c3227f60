"""Panels and lists."""

from . import filters, panel

CLASSES = (*panel.CLASSES, *filters.CLASSES)
