"""A comparison for people: its tables, its charts and what to keep in mind."""

from collections.abc import Iterator

import pandas as pd

from offloom import catalog
from offloom.core.io.labels import label
from offloom.study.analysis.columns import INTERVAL_SUFFIX
from offloom.study.analysis.notices import plan_sentences, reuse_sentences
from offloom.study.analysis.results import Results, scores_in
from offloom.study.analysis.statistics import Estimate, p_text
from offloom.study.output.content import Cell, Chart, Panel, Report, Section, Series, Sheet

_MOST_PANELS = 12


def means(comparison: Results) -> Sheet:
    """The headline metrics, with the paired test of the first one."""
    headline, reference = comparison.headline, comparison.methods[0]
    tests = comparison.tests[comparison.tests["metric"].isin(headline[:1])]
    tested = bool(tests["p_holm"].notna().any())
    found: dict[tuple, list[Cell]] = {
        (line["method"], *(line[name] for name in comparison.swept)): [
            _difference(line),
            p_text(line["p_holm"]),
        ]
        for line in tests.to_dict("records")
    }
    rows: list[list[Cell]] = [
        [
            *at.values(),
            method,
            *(Estimate.of(scores_in(own, metric)) for metric in headline),
            *found.get((method, *at.values()), [None, None]) * tested,
            float(f"{own['decision_ms'].median():.3g}"),
        ]
        for at, by_method in comparison.points()
        for method, own in by_method.items()
    ]
    columns = [*comparison.swept, "method", *headline, *["difference", "p (Holm)"] * tested]
    caption = []
    if (cases := comparison.rows["case"].nunique()) > 1:
        over = f"{cases:,} cases" + " and each method's training runs" * ("run" in comparison.rows)
        caption.append(f"Means ± 95% intervals over {over}; median time of one decision.")
    if tested:
        objective = f"{label(headline[0])} ({_better(comparison)})"
        caption.append(f"The difference is in {objective}, from {reference}, on the same cases.")
    return Sheet("summary", " ".join(caption), [*map(label, [*columns, "decision_ms"])], rows)


def _difference(test: dict) -> Estimate:
    return Estimate.around(test["difference"], test["difference" + INTERVAL_SUFFIX])


def _better(comparison: Results) -> str:
    return f"{'higher' if catalog.find(comparison.problem).maximises else 'lower'} is better"


def remarks(comparison: Results) -> list[str]:
    """Failures, and learned methods whose interval leaves out the spread between training seeds."""
    sentences = []
    for method, rows in comparison.rows.dropna(subset="error").groupby("method", sort=False):
        first = rows.iloc[0]
        where = "".join(f" at {name} = {first[name]}" for name in comparison.swept)
        sentences.append(
            f"{method} failed {len(rows):,} times, and has no means where it did. "
            f"Case {first['case']}{where}: {first['error']}"
        )
    entries = comparison.settings.get("methods", {})
    if once := [name for name, x in entries.items() if x["learned"] and len(x["runs"]) == 1]:
        sentences.append(
            f"One training run each, so the intervals leave out the spread between seeds: "
            f"{', '.join(once)}. To cover it, give several runs one name."
        )
    return sentences


def report_of(comparison: Results) -> Report:
    """The whole report on a comparison: results, figures, paired tests and settings."""
    reuse = reuse_sentences(comparison.reused, len(comparison.rows), comparison.resumed)
    notes = [*reuse, *plan_sentences(comparison.notices), *remarks(comparison)]
    sections = [Section("Results", [means(comparison), *notes])]
    if comparison.headline:
        sections.append(Section("Figures", [*_charts(comparison)]))
    if comparison.tests["p"].notna().any():
        sections.append(Section("Paired tests", [_tests(comparison)]))
    sections.append(Section("Settings", [_settings(comparison)]))
    return Report(f"Methods compared on {comparison.problem}", sections)


def _charts(comparison: Results) -> Iterator[Chart]:
    table, swept, objective = comparison.table, comparison.swept, comparison.headline[0]
    axes = label("decision_ms"), label(objective)
    yield _chart(
        "quality-time",
        f"Quality ({_better(comparison)}) against the median time of one decision.",
        [
            Panel("points", *axes, _series(lines, "decision_ms", objective), title, log_x=True)
            for title, lines in _split(table, swept)
        ],
    )
    x, *others = swept or [""]
    table = table if swept else table.assign(**{x: ""})
    numeric = table[x].dtype.kind in "iuf"
    table = table.sort_values(x, kind="stable") if numeric else table.astype({x: str})
    yield _chart(
        "means",
        f"Means by {label(x) or 'method'}.",
        [
            Panel("lines" if numeric else "bars", label(x), label(y), _series(lines, x, y), title)
            for y in ([objective] if others else comparison.headline)
            for title, lines in _split(table, others)
        ],
    )


def _chart(name: str, caption: str, panels: list[Panel]) -> Chart:
    caption += " Bars are 95% intervals."
    if len(panels) > _MOST_PANELS:
        caption += f" These are the first {_MOST_PANELS} of {len(panels):,} panels."
    return Chart(name, caption, panels[:_MOST_PANELS])


def _series(lines: pd.DataFrame, x: str, metric: str) -> list[Series]:
    return [
        Series(str(method), [*own[x]], [*own[metric]], [*own[metric + INTERVAL_SUFFIX]])
        for method, own in lines.groupby("method", sort=False)
    ]


def _split(table: pd.DataFrame, columns: list[str]) -> list[tuple[str, pd.DataFrame]]:
    """The table by these swept options, each part with a title."""
    return [
        (", ".join(f"{label(n)} = {x}" for n, x in zip(columns, values, strict=True)), lines)
        for values, lines in (table.groupby(columns, sort=False) if columns else [((), table)])
    ]


def _tests(comparison: Results) -> Sheet:
    rows = [
        [
            label(line["metric"]),
            *(line[name] for name in comparison.swept),
            line["method"],
            _difference(line),
            p_text(line["p"]),
            p_text(line["p_holm"]),
        ]
        for line in comparison.tests.to_dict("records")
    ]
    caption = (
        f"Each method minus {comparison.methods[0]} on the same cases, with 95% intervals. "
        "Holm's correction covers all the tests of a metric."
    )
    columns = ["metric", *map(label, comparison.swept), "method", "difference", "p", "p (Holm)"]
    return Sheet("tests", caption, columns, rows)


def _settings(comparison: Results) -> Sheet:
    def flat(prefix: str, value: object) -> Iterator[list[Cell]]:
        if isinstance(value, dict):
            for key, part in value.items():
                yield from flat(f"{prefix}.{key}", part)
        elif value is not None:
            text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
            yield [prefix[1:], text]

    settings = dict(comparison.settings)
    settings["methods"] = {
        name: {"from": entry["runs"], **entry["options"]}
        for name, entry in settings.get("methods", {}).items()
    }
    return Sheet("settings", "What was run.", ["setting", "value"], [*flat("", settings)])
