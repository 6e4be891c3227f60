"""Paths through the scene, their suffix cache and its replay."""
