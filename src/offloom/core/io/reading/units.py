"""The units that a heading or an option may name, each as a multiple of offloom's own."""

from collections.abc import Mapping

Units = Mapping[str, float]


def _units(spellings: Mapping[str, float]) -> Units:
    return {name: factor for names, factor in spellings.items() for name in names.split()}


SECONDS = _units(
    {
        "s sec secs second seconds": 1,
        "ms msec millis millisecond milliseconds": 1e-3,
        "us μs usec micros microsecond microseconds": 1e-6,
        "ns nsec nanos nanosec nanosecond nanoseconds": 1e-9,
        "min mins minute minutes": 60,
        "h hr hrs hour hours": 3600,
        "d day days": 86_400,
    }
)
METRES = _units(
    {
        "m metre metres meter meters": 1,
        "mm": 1e-3,
        "cm": 1e-2,
        "km": 1e3,
        "ft feet foot": 0.3048,
        "yd yards": 0.9144,
        "mi miles": 1609.344,
        "nmi": 1852,
    }
)
METRES_PER_SECOND = _units(
    {
        "mps ms": 1,  # Punctuation does not count, so this is m/s.
        "kmh kph kmph": 1 / 3.6,
        "mph": 0.44704,
        "kn kt kts knots": 1852 / 3600,
        "fts": 0.3048,
    }
)
DEGREES = _units({"deg degree degrees": 1, "e7": 1e-7, "rad radians": 57.29577951308232})
BITS = _units({"bit bits": 1, "kbit kbits": 1e3, "mbit mbits": 1e6, "byte bytes": 8})
HERTZ = _units({"hz": 1, "khz": 1e3, "mhz": 1e6, "ghz": 1e9})
WATTS = _units({"w watts": 1, "mw": 1e-3})
JOULES = _units({"j joules": 1, "mj": 1e-3, "wh": 3600})

ALL = {
    *(*SECONDS, *METRES, *METRES_PER_SECOND, *DEGREES, *BITS, *HERTZ, *WATTS, *JOULES),
    # Not converted: these are logarithmic, or may be bits or bytes.
    *("db", "dbm", "dbw", "kb", "mb", "gb", "kib", "mib", "gib"),
}
