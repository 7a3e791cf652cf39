"""Conversion between plain JSON values and typed configuration sections."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from data_prep.errors import InputError
from monai_ssl.errors import create_choice_error

Fraction = Annotated[float, Field(ge=0, le=1)]
PositiveFraction = Annotated[float, Field(gt=0, le=1)]
Count = Annotated[int, Field(ge=0, strict=True)]
PositiveCount = Annotated[int, Field(ge=1, strict=True)]


class Section:
    """Base of the frozen dataclasses that are stored as JSON. An unknown key at any depth is an error."""

    __pydantic_config__: ClassVar[ConfigDict] = ConfigDict(extra="forbid", allow_inf_nan=False)

    @classmethod
    def from_json(cls, content: Mapping[str, Any], prefix: str = "") -> Self:
        """Return the validated section.

        Args:
            content: Plain values. Numbers and booleans may be strings, as a command line or YAML delivers them.
            prefix: The section's own path, for error messages.

        Raises:
            InputError: A key is unknown or a value is invalid. The message names its dotted path.
        """
        try:
            return _get_adapter(cls).validate_python(dict(content))
        except ValidationError as error:
            raise _create_input_error(cls, error, prefix) from None

    def to_json(self) -> dict[str, Any]:
        """Return the section as plain values."""
        return _get_adapter(type(self)).dump_python(self, mode="json")


_get_adapter: Callable[[type], TypeAdapter] = cache(TypeAdapter)


def _create_input_error(cls: type, error: ValidationError, prefix: str) -> InputError:
    details = error.errors()[0]
    keys = [str(key) for key in details["loc"]]
    path = prefix + ".".join(keys)
    if details["type"] == "unexpected_keyword_argument":
        for key in keys[:-1]:
            cls = get_type_hints(cls)[key]
        assert is_dataclass(cls)
        parent_path = path.removesuffix(keys[-1])
        return create_choice_error("setting", path, [parent_path + field.name for field in fields(cls)])
    if details["type"] == "missing":
        return InputError(f"The setting '{path}' is missing.")
    return InputError(f"The setting '{path}' cannot be {details['input']!r}. {details['msg']}.")
