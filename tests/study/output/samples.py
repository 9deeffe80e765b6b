"""Reports that the tests of each format share."""

import math

import numpy as np

from offloom.study.analysis.statistics import Estimate
from offloom.study.output.content import Chart, Panel, Report, Section, Series, Sheet

HOSTILE = [
    "<script>document.title='run'</script>",
    '"><img src=x onerror=alert(1)>',
    r"\input{absent} \end{table} 50% & #1",
    "$x^2$ ~a_b | c",
    "_private",
    "[1em] *star*",
    "* --flag `code` &amp;",
    "{{ 7 * 7 }} [link](page.md)",
]
METHODS = ["planner", "sage", "heft", "greedy", "random", "local", "my_module:my_method"]


def estimate(mean, error):
    return Estimate(mean, ((error**2, 29),))


def sheet(name="scores", methods=METHODS):
    rows = [
        [method, estimate(120 + 9.5 * at, 1.3), estimate(-0.31 * at, 0.02), 2.5e-7 * 40**at, at]
        for at, method in enumerate(methods)
    ]
    columns = ["Method", "Latency (ms)", "Difference from the planner", "Time (s)", "Failed"]
    return Sheet(name, "Means over 30 cases, with 95% intervals.", columns, rows)


def claims():
    claim = "The learned policy finishes sooner than every heuristic, at δ ≥ 0.5 and any λ"
    rows = [
        [claim, 12.5, estimate(12.1, 0.4), "holds"],
        ["It decides in 40 µs", 40, estimate(95, 2), "fails"],
        ["It uses less energy", None, math.nan, "cannot be compared"],
    ]
    return Sheet("claims", "The paper's claims.", ["Claim", "Paper", "Ours", "Verdict"], rows)


def panel(kind, methods=METHODS, **options):
    def series(at, method):
        if kind == "points":
            return Series(method, [10.0 ** (1 - at % 7)], [120 + 9.5 * at], [4.0])
        if kind == "curves":
            x = np.linspace(0, 2e5, 200)
            return Series(method, x, (at + 1) * (1 - np.exp(-x / 4e4)), np.full(200, 0.2))
        x = [6, 12, 24] if kind == "lines" else ["small", "medium", "large"]
        return Series(method, x, [30 + 9 * at, 20 + 7 * at, 15 + 4 * at], [2, 3, math.nan])

    x_label = {"points": "Decision time (s)", "curves": "Steps"}.get(kind, "Executors")
    options.setdefault("log_x", kind == "points")
    every = [series(at, method) for at, method in enumerate(methods)]
    return Panel(kind, x_label, "Latency (ms)", every, **options)


def report(methods=METHODS, title="Dispatch"):
    time = Chart("time", "Quality against decision time.", [panel("points", methods)])
    sweep = Chart("sweep", title, [panel("lines", methods), panel("bars", methods, title=title)])
    return Report(
        title,
        [
            Section("Scores", ["Every method met the same cases.", sheet(methods=methods)]),
            Section("Decision time", [time]),
            Section(title, [*methods, sweep]),
            Section("Claims", [claims()]),
        ],
    )
