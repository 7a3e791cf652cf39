"""The units of length that file headers state."""

_MILLIMETERS_PER_UNIT = {
    **dict.fromkeys(("m", "meter", "metre"), 1e3),
    **dict.fromkeys(("cm", "centimeter", "centimetre"), 10.0),
    **dict.fromkeys(("mm", "millimeter", "millimetre"), 1.0),
    **dict.fromkeys(("um", "\N{GREEK SMALL LETTER MU}m", "micron", "micrometer", "micrometre"), 1e-3),
    # ImageJ escapes the micro sign.
    "\\u00b5m": 1e-3,
    **dict.fromkeys(("nm", "nanometer", "nanometre"), 1e-6),
}


def get_millimeters_per_unit(unit: str) -> float | None:
    """Return the length of a unit in millimeters, or None if it is not a known unit of length.

    Args:
        unit: A symbol or name, such as `um` or `microns`.
    """
    return _MILLIMETERS_PER_UNIT.get(unit.strip().casefold().removesuffix("s"))
