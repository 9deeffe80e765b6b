"""The command `offloom compare`."""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

import offloom
from offloom import catalog
from offloom.cli import terminal
from offloom.cli.options import (
    Fresh,
    RayAddress,
    ScenarioSettings,
    TimeLimit,
    WorkerCount,
    parse_lists,
    parse_settings,
    refuse_reserved,
    split_pair,
)
from offloom.core.errors import InputError, prefix_errors, short_repr
from offloom.core.io.files import json_text


def compare(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="PROBLEM|FILE...", help="A problem, your instances, or a study's TOML file."
        ),
    ],
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="Repeat for each; the planner and baselines if absent. NAME=RUN,RUN,... joins "
            "the training runs of one method."
        ),
    ] = None,
    cases: Annotated[int | None, typer.Option(help="How many to generate; 60 if absent.")] = None,
    seed: Annotated[int | None, typer.Option(help="The first case's; 0 if absent.")] = None,
    time_limit_s: TimeLimit = None,
    settings: ScenarioSettings = None,
    sweep: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B,...", help="Try each value of a generator's constant."),
    ] = None,
    method_settings: Annotated[
        list[str] | None,
        typer.Option("--method-set", metavar="KEY=VALUE", help="An option for every method."),
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="MODULE:FUNCTION", help="One more column, f(instance, plan)."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder for the results and the finished cases.")
    ] = None,
    fresh: Fresh = False,
    resume: Annotated[
        bool,
        typer.Option(
            "--resume", help="Also reuse finished cases of your own functions, or with time limits."
        ),
    ] = False,
    workers: WorkerCount = None,
    ray: RayAddress = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the results as JSON.")] = False,
) -> None:
    """Run methods on identical cases, and summarise them."""
    from offloom.study.output import summary

    source, asked = _source(sources)
    asked |= {key: x for key, x in (("cases", cases), ("seed", seed)) if x is not None}
    fixed, swept = refuse_reserved(parse_settings(settings), offloom.compare), parse_lists(sweep)
    timed = {} if time_limit_s is None else {"time_limit_s": time_limit_s}
    # The command line wins over a file, also where one fixes what the other sweeps.
    asked = {key: value for key, value in asked.items() if key not in swept} | fixed
    asked["sweep"] = {k: v for k, v in asked.get("sweep", {}).items() if k not in fixed} | swept
    options = timed | parse_settings(method_settings)
    asked["method_options"] = asked.get("method_options", {}) | options
    of_file = {
        name: offloom.Entry(entry.method, {**entry.options, **options})
        for name, entry in asked.get("methods", {}).items()
    }
    asked["methods"] = _methods(of_file, method or [])
    with nullcontext() if source in (sources, sources[0]) else prefix_errors(sources[0]):
        comparison = offloom.compare(
            source,
            metrics=_metrics(metric or []),
            keep=out,
            fresh=fresh,
            resume=resume,
            workers=workers,
            ray=ray,
            progress=True,
            **asked,
        )
    try:
        if as_json:
            print(json_text(comparison.to_dict()), end="")
        else:
            terminal.print_parts([summary.means(comparison), *summary.remarks(comparison)])
    finally:  # Neither a closed pipe nor a folder that cannot be written loses the results.
        if out:
            comparison.save(out)
            terminal.print_sentences([f"Wrote the results to {out}; open report.html"], err=True)
    if comparison.table["failed"].any():
        raise typer.Exit(1)


def _source(sources: list[str]) -> tuple[str | list[str], dict[str, Any]]:
    from offloom.study.study_file import read_study

    first, *others = sources
    if others:
        return sources, {}
    if Path(first).suffix.lower() == ".toml":
        return read_study(first)
    if not Path(first).suffix and not Path(first).is_file():
        catalog.location(first)  # Refuses an unknown problem.
    return first, {}


def _methods(of_file: dict[str, Any], given: list[str]) -> Any:
    """A list where no method has a name of its own, and a dict otherwise."""
    from offloom.study.study_file import matching

    def runs(text: str) -> list[str]:
        parts = [text] if os.path.isdir(text) else text.split(",")  # noqa: PTH112
        return [run for part in parts for run in (matching(part) if "*" in part else [part])]

    named = {text for text in given if "=" in text and not os.path.isdir(text)}  # noqa: PTH112
    if not named and not of_file:
        return given
    methods = dict(of_file)
    for text in given:
        name, choice = split_pair(text) if text in named else (text, text)
        if name in methods:
            raise InputError(f"methods: {short_repr(name)} appears twice; give each its own name")
        methods[name] = runs(choice) if text in named else choice
    return methods


def _metrics(given: list[str]) -> dict[str, Any]:
    from offloom.core.methods import import_function

    pairs = [split_pair(x) if "=" in x else (x.rpartition(":")[2], x) for x in given]
    if len(dict(pairs)) < len(pairs):
        raise InputError("metric: two have one name; write NAME=MODULE:FUNCTION")
    return {name: import_function(function, "metric") for name, function in pairs}
