"""Names that end in a unit, as people read them."""

_UNITS = {"m": "m", "s": "s", "ms": "ms", "j": "J", "w": "W", "hz": "Hz", "db": "dB", "mps": "m/s"}


def label(name: str) -> str:
    """`travel_m` as `travel (m)`."""
    stem, _, unit = name.rpartition("_")
    words = f"{stem} ({_UNITS[unit]})" if stem and unit in _UNITS else name
    return words.replace("_", " ")
