"""Seconds from time stamps, which may be numbers, times of day, or dates with times."""

import itertools
import re
from collections.abc import Callable, Sequence
from datetime import datetime

import numpy as np
from dateutil import parser

from offloom.core.errors import InputError, short_repr

_DAY_S = 86_400
_LONGEST_STAMP = 100
# What fills the gaps in a date such as 28 Feb, in place of today: a plain year and a leap year.
_YEARS = (datetime(2001, 1, 1), datetime(2004, 1, 1))
_TIME_OF_DAY = re.compile(
    r"""(?<![\d:])(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)
    (?::(?P<second>[0-6]\d(?:[.,]\d+)?))?(?![\d:.,])
    \s*(?:(?P<half>[ap])\.?m\.?)?
    \s*(?:z|utc|gmt)?
    \s*(?:(?P<sign>[+-])(?P<zone_hours>\d\d|\d(?![\d/.-])):?(?P<zone_minutes>\d\d)?)?""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def written_seconds(stamps: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
    """Seconds since the first stamp's midnight. Stamps without dates may pass midnight."""
    dates, seconds = [], np.empty(len(stamps))
    for row, stamp in enumerate(stamps):
        match = _TIME_OF_DAY.search(stamp) if len(stamp) <= _LONGEST_STAMP else None
        date = (stamp[: match.start()] + stamp[match.end() :]).strip(" T,_") if match else ""
        if not match or not (date or match["second"] or match["half"]):
            raise InputError(
                f"{place(row)}: {short_repr(stamp)} is not a clear time; "
                "write seconds, 14:05:09 or 2026-03-08 14:05:09"
            )
        dates.append(date)
        seconds[row] = _since_midnight(match)
    if any(dates):
        return seconds + _DAY_S * _days(dates, place)
    return seconds + _DAY_S * np.cumsum(np.diff(seconds, prepend=seconds[0]) < -0.75 * _DAY_S)


def _since_midnight(match: re.Match[str]) -> float:
    hour, minute, second, half, sign, zone_hours, zone_minutes = match.groups("")
    hours = int(hour) % 12 + 12 * (half.lower() == "p") if half else int(hour)
    zone = int(sign + "1") * (60 * int(zone_hours) + int(zone_minutes or 0)) if sign else 0
    return 3600 * hours + 60 * (int(minute) - zone) + float(second.replace(",", ".") or 0)


def _days(dates: Sequence[str], place: Callable[[int], str]) -> np.ndarray:
    """Days since the first date. Of 01/02 and 02/02, the reading without a gap is taken."""
    distinct = list(dict.fromkeys(dates))
    if len(distinct) == 1:
        return np.zeros(len(dates))
    readings = set()
    for day_first, year in itertools.product((False, True), _YEARS):
        days = []
        for date in distinct:
            try:
                first = day_first and not re.match(r"\d{4}", date)
                day = parser.parse(date, default=year, dayfirst=first, ignoretz=True)
                days.append(day.toordinal())
            except (ValueError, ArithmeticError):
                break
        else:
            readings.add(tuple(later - days[0] for later in days))
    if not readings:
        raise InputError(
            f"{place(dates.index(date))}: {short_repr(date)} is not a date; write as in 2026-03-08"
        )
    if len(readings) > 1:
        readings = {
            r for r in readings if all(b - a <= 1 for a, b in itertools.pairwise(sorted(r)))
        }
    if len(readings) != 1:
        raise InputError(
            f"{place(dates.index(distinct[1]))}: in {short_repr(distinct[1])} "
            "the day or the month may come first; write dates as in 2026-03-08"
        )
    day_of = dict(zip(distinct, readings.pop(), strict=True))
    return np.array([day_of[date] for date in dates])
