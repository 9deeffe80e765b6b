"""Run the papers' experiments, and write their pages: `python -m benchmarks.papers [PAPER ...]`.

As each paper finishes, it writes that paper's page, its long-run verdicts in the package, and the
page of all claims. Runs and finished cases are kept in `--out`, so a stopped command resumes.
"""

import argparse
import dataclasses
import logging
from pathlib import Path

import offloom
from benchmarks.markdown import write_markdown
from offloom.core.io.files import write_json
from offloom.core.schema import FORMAT_VERSION
from offloom.papers import verdicts
from offloom.papers.claims import HOLDS, RULE, VERDICTS
from offloom.papers.listing import PAPERS, find_paper
from offloom.study.output.content import Report, Section

PAGES = Path("docs/results")
MADE = "The command python -m benchmarks.papers writes this page."
CAUTION = (
    "A failure says that a claim is not true of our simulator, whose open constants we chose, at "
    "the budget that each paper's page states. It does not show that the paper's own runs were "
    "wrong."
)


def stored_at(paper, scratch):
    return scratch / f"{paper}.json" if scratch else verdicts.long_run_path(paper)


def doubts(paper, scratch):
    title = find_paper(paper).title.partition(":")[0]
    if not (rows := verdicts.read_long_run(stored_at(paper, scratch))):
        return Section(title, ["This paper has no long run under these rules yet."])
    others = [row for verdict in VERDICTS for row in rows if row["verdict"] == verdict != HOLDS]
    tables = verdicts.sheets(paper, others, ("experiment", *verdicts.COLUMNS))
    return Section(title, [verdicts.count_sentences(rows), *tables])


def write_results(paper, preset, found, scratch):
    pages = scratch or PAGES
    overview, *others = found.report.sections
    overview = dataclasses.replace(overview, parts=[*overview.parts, MADE])
    write_markdown(Report(found.report.title, [overview, *others]), pages / f"{paper}.md")
    claims = found.claims.drop(columns=verdicts.LONG_RUN, errors="ignore").to_dict("records")
    head = {"version": FORMAT_VERSION, "paper": paper, "preset": preset}
    write_json(stored_at(paper, scratch), head | {"claims": claims})
    sections = [Section("How to read this", [RULE, CAUTION, MADE])]
    sections += [doubts(each, scratch) for each in PAPERS]
    write_markdown(Report("The claims that do not hold", sections), pages / "claims.md")
    print(f"{paper}: {verdicts.count_sentences(claims)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("papers", nargs="*", metavar="PAPER", help=f"of {PAPERS}; all by default")
    parser.add_argument("--out", default="runs/papers", help="for runs and finished cases")
    parser.add_argument("--workers", type=int)
    parser.add_argument("--resume", action="store_true", help="also take runs of other code")
    parser.add_argument("--preset", default="long")
    parser.add_argument("--scratch", type=Path, help="write here, and leave docs and package alone")
    asked = parser.parse_args()
    if unknown := set(asked.papers) - set(PAPERS):
        parser.error(f"{', '.join(sorted(unknown))}: choose from {', '.join(PAPERS)}")
    if asked.preset not in ("long", "paper") and not asked.scratch:
        parser.error("only a long run may be published; add --scratch DIR")
    logging.basicConfig(format="%(message)s")
    logging.getLogger("offloom").setLevel(logging.INFO)
    how = {key: getattr(asked, key) for key in ("out", "preset", "workers", "resume")}
    for paper in asked.papers or PAPERS:
        found = offloom.reproduce(paper, progress=True, **how)
        write_results(paper, asked.preset, found, asked.scratch)


if __name__ == "__main__":
    main()
