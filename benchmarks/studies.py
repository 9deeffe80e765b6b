"""Studies on one core and two, and the quick presets: `python -m benchmarks.studies`."""

import tempfile

import offloom
from benchmarks.harness import duration, print_table, run_cli, run_sections, timed
from offloom.papers.listing import PAPERS

STUDIES = [("dispatch", 3000), ("workflow", 80), ("ris", 3000)]


def scaling():
    rows = []
    for problem, cases in STUDIES:
        offloom.compare(problem, cases=1, workers=1)
        (one, alone), (two, spread) = (
            timed(lambda n=n, p=problem, c=cases: offloom.compare(p, cases=c, workers=n).rows)
            for n in (1, None)
        )
        same = one.drop(columns="decision_ms").equals(two.drop(columns="decision_ms"))
        times = duration(alone), duration(spread), f"{alone / spread:.2f}"
        rows.append([f"`{problem}`", f"{cases:,}", *times, "yes" if same else "no"])
    columns = ["Problem", "Cases", "One process", "The default", "Speed-up", "Same scores"]
    print_table("The planner and the baselines, starting the workers included", columns, rows)


def quick():
    rows = []
    for paper in PAPERS:
        with tempfile.TemporaryDirectory() as out:
            times = [timed(lambda p=paper: run_cli("reproduce", p, "--out", out))[1] for _ in "12"]
        rows.append([f"`{paper}`", *map(duration, times)])
    print_table("`offloom reproduce PAPER`", ["Paper", "From nothing", "Again"], rows)


if __name__ == "__main__":
    run_sections(scaling, quick)
