"""Self-calibration: the few numbers that all texels share, such as a flash's power."""
