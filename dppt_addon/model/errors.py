"""The one exception that users are meant to read."""


class InputError(Exception):
    """Something the user can fix. The message names the cause and the way out."""
