"""Write the docs' pages on the three papers: `python -m benchmarks.papers [PRESET]`.

Runs and finished cases are kept in `runs/papers`, so a stopped command resumes.
"""

import dataclasses
import logging
import sys
from pathlib import Path

import offloom
from benchmarks.markdown import write_markdown
from offloom.papers.claims import FAILS, HOLDS, OPEN, RULE
from offloom.papers.listing import PAPERS
from offloom.study.output.content import Report, Section, Sheet

PAGES = Path("docs/results")
COLUMNS = ["experiment", "claim", "paper", "ours"]
MADE = "The command python -m benchmarks.papers writes this page."


def doubts(paper, found):
    claims, parts = found.claims, []
    for verdict, caption in ((FAILS, "These fail."), (OPEN, "These cannot be compared.")):
        if rows := claims[claims["verdict"] == verdict][COLUMNS].to_numpy().tolist():
            parts.append(Sheet(f"{paper}-{len(parts)}", caption, COLUMNS, rows))
    told = f"{sum(claims['verdict'] == HOLDS)} of {len(claims)} claims hold."
    return Section(found.report.title.partition(":")[0], [told, *parts])


def main(preset="long"):
    logging.basicConfig(format="%(message)s")
    logging.getLogger("offloom").setLevel(logging.INFO)
    caution = (
        "A failure says that a claim is not true of our simulator at our budget, which each "
        "paper's page states. It does not show that the paper's own runs were wrong."
    )
    sections = [Section("How to read this", [RULE, caution, MADE])]
    for paper in PAPERS:
        found = offloom.reproduce(paper, out="runs/papers", preset=preset, progress=True)
        overview, *others = found.report.sections
        overview = dataclasses.replace(overview, parts=[*overview.parts, MADE])
        write_markdown(Report(found.report.title, [overview, *others]), PAGES / f"{paper}.md")
        sections.append(doubts(paper, found))
    write_markdown(Report("The claims that do not hold", sections), PAGES / "claims.md")


if __name__ == "__main__":
    main(*sys.argv[1:])
