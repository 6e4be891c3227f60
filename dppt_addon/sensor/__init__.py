"""Between a Stokes image and the values in a file: lens, analyzer and chroma."""
