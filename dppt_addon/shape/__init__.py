"""Vertex positions from polarized photos."""
