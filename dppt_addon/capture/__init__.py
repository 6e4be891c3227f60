"""Shot lists, matching photos to cameras, and camera files."""
