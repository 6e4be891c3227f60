"""The kinds of parameter, one to a file."""
