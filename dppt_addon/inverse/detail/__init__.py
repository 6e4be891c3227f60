"""Maps and photos that are too large to fit at once, taken window by window."""
