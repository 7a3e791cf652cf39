"""Validates configured arguments against a constructor's signature."""

import inspect
from collections.abc import Collection, Mapping
from typing import Literal, get_origin

from pydantic import JsonValue, TypeAdapter, ValidationError

from data_prep.errors import InputError
from monai_ssl.errors import create_choice_error


def validate_arguments(
    cls: type, arguments: Mapping[str, JsonValue], section: str, reserved: Collection[str] = ()
) -> dict[str, JsonValue]:
    """Return arguments for a constructor, with scalars converted to their annotated types.

    Args:
        cls: The class.
        arguments: The configured keyword arguments.
        section: Their key in the settings, for error messages.
        reserved: Parameters that the caller supplies.

    Raises:
        InputError: An argument is unknown or has an invalid value.
    """
    parameters = inspect.signature(cls).parameters
    accepts_any_name = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    names = [name for name in parameters if name not in reserved]
    validated = dict(arguments)
    for name, value in arguments.items():
        if name not in names:
            if not accepts_any_name:
                raise create_choice_error("setting", f"{section}.{name}", [f"{section}.{name}" for name in names])
            continue
        annotation = parameters[name].annotation
        if annotation in (bool, int, float, str) or get_origin(annotation) is Literal:
            try:
                validated[name] = TypeAdapter(annotation).validate_python(value)
            except ValidationError as error:
                reason = error.errors()[0]["msg"]
                raise InputError(f"The setting '{section}.{name}' cannot be {value!r}. {reason}.") from None
    return validated
