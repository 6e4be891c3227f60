"""The failures that users are meant to read."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

MOST_PROBLEMS = 10


class InputError(Exception):
    """Something the user can fix. The message names the cause and the way out."""


class WorkerError(Exception):
    """The worker process failed, through no fault of the input."""


FAILURES = (InputError, WorkerError, OSError)
"""What is shown as a message, with no traceback."""


def refuse(problems: Sequence[str]) -> None:
    """Raise one error for all the problems, if there are any."""
    distinct = list(dict.fromkeys(problems))
    if len(distinct) > MOST_PROBLEMS:
        distinct[MOST_PROBLEMS:] = ["There are more."]
    if distinct:
        raise InputError("\n".join(distinct))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that helps with a name that is not among the `known` ones."""
    by_key = {other.casefold(): other for other in known}
    if close := get_close_matches(name.casefold(), by_key, n=1):
        return f'Did you mean "{by_key[close[0]]}"?'
    listed = ", ".join(f'"{other}"' for other in list(by_key.values())[:MOST_PROBLEMS])
    return f"Use one of {listed}." if listed else "There are none; add one."
