"""Image files: photos in, maps and pictures out."""
