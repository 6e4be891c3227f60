"""Stokes vectors, Fresnel terms, materials and filters, in Dr.Jit."""
