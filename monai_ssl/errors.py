"""Distinguishes invalid input from a bug, through the exceptions that MONAI wraps around both."""

import errno
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from types import TracebackType

from data_prep.errors import InputError


def create_choice_error(description: str, name: object, choices: Iterable[str]) -> InputError:
    """Return the error for an unknown name, with the closest valid one.

    Args:
        description: What the name stands for, such as "method".
        name: The unknown name.
        choices: The valid names.
    """
    choices = list(choices)
    matches = get_close_matches(str(name), choices, 1)
    remedy = f"Did you mean '{matches[0]}'?" if matches else f"Choose from {', '.join(choices)}."
    return InputError(f"There is no {description} '{name}'. {remedy}")


def is_disk_full(error: BaseException) -> bool:
    """Return whether `error` reports a full disk or an exhausted quota."""
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


def find_input_error(error: BaseException | None) -> BaseException | None:
    """Return the `InputError` or `KeyboardInterrupt` that explains `error`, or None if it is a bug."""
    wrapper_message = ""
    while error is not None:
        if isinstance(error, InputError | KeyboardInterrupt):
            return error
        is_unknown_argument = isinstance(error, TypeError) and "unexpected keyword argument" in str(error)
        if is_unknown_argument and "instantiate" in wrapper_message:
            return InputError(f"{error}. Check that option's spelling in the config.")
        if isinstance(error, ModuleNotFoundError) and "Cannot locate" in str(error):
            return InputError(f"{error} Check the dotted path, and that its package can be imported.")
        if is_disk_full(error):
            return InputError("The disk is full. Free some space and repeat the command.")
        if isinstance(error, OSError) and error.filename:
            return InputError(f"{error.filename}: {error.strerror}.")
        wrapper_message = str(error)
        error = error.__cause__
    return None


@contextmanager
def unwrap_input_errors() -> Iterator[None]:
    """Raise the `InputError` that explains an exception, in place of that exception."""
    try:
        yield
    except (RuntimeError, ModuleNotFoundError, OSError) as error:
        if input_error := find_input_error(error):
            raise input_error from None
        raise


def install_error_hook() -> None:
    """Make invalid input end the process with its message and no traceback."""

    def handle_exception(cls: type[BaseException], error: BaseException, traceback: TracebackType | None) -> None:
        if (input_error := find_input_error(error)) is None:
            sys.__excepthook__(cls, error, traceback)
        else:
            print(f"monai-ssl: {input_error}", file=sys.stderr)

    sys.excepthook = handle_exception
