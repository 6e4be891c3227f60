"""A run: its folder, the thread that owns it, the worker process, and the report."""
