"""The exception for invalid input, and helpers for its messages."""

from collections.abc import Sequence


class InputError(ValueError):
    """A file or option is invalid. The message names it, the cause and the remedy."""


def raise_if_errors(problems: Sequence[str], remedy: str = "") -> None:
    """Raise one `InputError` with a line per problem, if there is any.

    Args:
        problems: The error messages.
        remedy: A last line that applies to all of them.
    """
    if problems:
        raise InputError("\n".join([*problems, remedy]).rstrip())


def format_name_list(names: Sequence[str], limit: int = 5) -> str:
    """Return names as in "a, b and 3 more".

    Args:
        names: The names, in order.
        limit: The maximum number of names to show.
    """
    text = ", ".join(names[:limit])
    return f"{text} and {len(names) - limit} more" if len(names) > limit else text
