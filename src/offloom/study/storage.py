"""A comparison's results as files: saving them, and opening them again."""

import math
from pathlib import Path
from typing import Any, Self

import pandas as pd

from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import PathLike, read_json, write_csv, write_json
from offloom.core.io.result_folder import ResultFiles
from offloom.core.schema import FORMAT_VERSION, Extra, Name, Schema, Version
from offloom.study.analysis.columns import INTERVAL_SUFFIX
from offloom.study.analysis.results import Results
from offloom.study.output.summary import report_of

STORED = "comparison.json"

_MAX_STORED_BYTES = 8 * 2**30
_FRAMES = {"table": "summary.csv", "tests": "tests.csv", "rows": "cases.csv"}
_NEEDED_COLUMNS = ("method", "case", "decision_ms", "error")


class _Stored(Schema):
    version: Version
    problem: Name
    settings: dict[str, Extra]
    headline: list[str] | None = None
    swept: list[str] = []  # noqa: RUF012 (pydantic copies it)
    reused: dict[str, int] = {}  # noqa: RUF012
    resumed: list[str] = []  # noqa: RUF012
    notices: dict[str, list[str]] = {}  # noqa: RUF012
    table: list[dict[str, Any]]
    tests: Any = None
    rows: list[dict[str, float | int | bool | str | None]]


class Comparison(Results):
    """The result of `offloom.compare`, which can be saved and opened again.

    Attributes
    ----------
    rows
        A row for each method, case, training run and swept value, with a column for each metric.
    table
        Each method's means, with their 95% half-widths as `NAME_ci95`.
    tests
        Each method's paired difference from the first, on each headline metric.
    reused, resumed, notices
        How much was taken from earlier work, and what the plans warned of.

    Examples
    --------
    >>> import tempfile, offloom
    >>> result = offloom.compare("dispatch", ["ao", "co"], cases=3, workers=1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result.save(folder)
    ...     offloom.Comparison.load(folder).methods
    ['ao', 'co']
    """

    def to_dict(self) -> dict[str, Any]:
        """Everything as JSON data, as `comparison.json` holds it."""
        return {
            "version": FORMAT_VERSION,
            "problem": self.problem,
            "settings": self.settings,
            "headline": self.headline,
            "swept": self.swept,
            "reused": self.reused,
            "resumed": self.resumed,
            "notices": self.notices,
            **{name: _plain(getattr(self, name)).to_dict("records") for name in _FRAMES},
        }

    def save(self, folder: PathLike) -> None:
        """Write `comparison.json`, which holds everything, and the tables, figures and report.

        Parameters
        ----------
        folder
            Made if absent. An earlier comparison there moves to `earlier/N` inside it.

        Raises
        ------
        InputError
            If the folder cannot be written, or holds files of these names that are not offloom's.
        """
        from offloom.study.output.files import write_report  # Loads Matplotlib.

        with COMPARISON_FILES.writing(folder) as scratch:
            write_json(scratch / STORED, self.to_dict())
            for name, file in _FRAMES.items():
                write_frame(scratch / file, getattr(self, name))
            write_report(report_of(self), scratch)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Open a saved comparison, of this release or an earlier one.

        Parameters
        ----------
        path
            Its folder, or its `comparison.json`.

        Returns
        -------
        Comparison
            With `table` and `tests` computed again from the stored rows.

        Raises
        ------
        InputError
            If the file is missing, damaged, or of a newer version.
        """
        file = Path(path, STORED) if Path(path).is_dir() else path
        document = read_json(file, _MAX_STORED_BYTES)
        with prefix_errors(file):
            stored = _Stored.parse(document)
            columns = stored.table[0] if stored.table else {}
            metrics = [name for name in columns if name + INTERVAL_SUFFIX in columns]
            headline = metrics if stored.headline is None else stored.headline
            rows = pd.DataFrame(stored.rows)
            for column in (*_NEEDED_COLUMNS, *stored.swept, *headline, *metrics):
                if column not in rows:
                    raise InputError(f"rows: have no {short_repr(column)}; restore the saved file")
        rows = rows.astype({"decision_ms": float})
        notes = stored.reused, stored.resumed, stored.notices
        return cls(stored.problem, rows, metrics, headline, stored.settings, stored.swept, *notes)


_REPORT_FILES = (
    *("report.html", "summary.tex", "tests.tex", "settings.tex"),
    *("means.pdf", "means.png", "quality-time.pdf", "quality-time.png"),
)
COMPARISON_FILES = ResultFiles(STORED, (*_FRAMES.values(), *_REPORT_FILES), Comparison.load)


def write_frame(path: PathLike, frame: pd.DataFrame) -> None:
    """Write a data frame as CSV, with empty cells for missing and infinite values."""
    write_csv(path, list(frame.columns), _plain(frame).to_numpy().tolist())


def _plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Python values, with None for what is missing."""
    return frame.astype(object).where(frame.notna() & ~frame.isin([math.inf, -math.inf]), None)
