"""Cameras, lights, filters and exposures, by bundle adjustment on windows of the photos."""
