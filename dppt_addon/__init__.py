"""Differentiable Polarized Path Tracing: from polarized photos to material maps."""
