"""The jobs that are timed. Each section gives a problem's jobs, with their figures by size."""

import json
import statistics
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import offloom
from benchmarks.harness import median_seconds, timed
from benchmarks.service import warm_server
from benchmarks.service_load import Tally, drive, request
from benchmarks.service_process import Server
from benchmarks.speed.environments import forms
from benchmarks.speed.inputs import SIZES, instance_files, write_source
from benchmarks.speed.processes import CAP_S, Run, python
from benchmarks.speed.rows import Figures, row
from offloom import catalog
from offloom.core.plan import Plan
from offloom.service.workers.warmup import warm_up

_BUDGET_S = 0.05
_REFUSED = 2

Jobs = Iterator[tuple[str, list[Figures | str]]]


class Bench(NamedTuple):
    problem: str
    files: list[Path]
    server: Server | None

    def http_seconds(self, target: str, body: bytes) -> float:
        def send(count: int) -> float:
            tally = drive(self.server.port, [request("POST", target, body)] * count, 1, Tally())
            assert set(tally.statuses) == {200}, (target, tally.statuses)
            return statistics.median(tally.seconds)

        first = send(1)
        return send(3 + int(_BUDGET_S / first)) if first < _BUDGET_S else first


@cache
def _planned(file: Path) -> Plan:
    return offloom.plan(file)


def _seconds(call: Callable[[], object]) -> float:
    """For code that is warm already, so that a slow call need be made only once."""
    first = timed(call)[1]
    return median_seconds(call, _BUDGET_S) if first < _BUDGET_S else first


def _offloom(*arguments: object, **settings: object) -> Run:
    return python("-m", "offloom", *arguments, **settings)


def _of_command(run: Run, **others: float) -> Figures:
    return Figures(command_s=run.succeeded().seconds, peak_mb=run.peak_mb, **others)


def load(bench: Bench) -> Jobs:
    def figures(file: Path) -> Figures:
        return Figures(python_s=median_seconds(lambda: offloom.load(file).arrays, _BUDGET_S))

    sizes = " / ".join(f"{file.stat().st_size / 1e3:.0f}" for file in bench.files)
    yield f"load {sizes} kB", list(map(figures, bench.files))


def plan(bench: Bench) -> Jobs:
    def figures(method: str, file: Path) -> Figures | str:
        # Only a process can be stopped, so the command finds out whether the rest is safe to try.
        run = _offloom("plan", file, "--method", method, "--out", "plan.json", cap_s=CAP_S)
        if run.stopped or run.status == _REFUSED:
            return f"over {CAP_S} s" if run.stopped else "refused"
        return _of_command(
            run,
            loaded_s=_seconds(partial(offloom.plan, offloom.load(file), method)),
            python_s=_seconds(lambda: offloom.plan(file, method).save("plan.json")),
            http_s=bench.http_seconds(f"/v1/plan?method={method}", file.read_bytes()),
        )

    methods = catalog.find(bench.problem).methods
    warm_up({bench.problem: methods})
    for method in methods:
        yield f"plan, `{method}`", [figures(method, file) for file in bench.files]


def check(bench: Bench) -> Jobs:
    def figures(file: Path) -> Figures:
        made, saved = _planned(file), Path("plan.json")
        made.save(saved)
        body = b'{"instance": %b, "plan": %b}' % (file.read_bytes(), saved.read_bytes())
        routes = {
            "loaded_s": median_seconds(partial(offloom.check, made.instance, made), _BUDGET_S),
            "python_s": _seconds(partial(offloom.check, file, saved)),
            "http_s": bench.http_seconds("/v1/check", body),
        }
        return _of_command(_offloom("check", file, saved), **routes)

    yield "check", list(map(figures, bench.files))


def plot(bench: Bench) -> Jobs:
    def figures(file: Path) -> Figures:
        loaded_s = _seconds(partial(_planned(file).plot, "plan.png"))
        return _of_command(_offloom("plan", file, "--plot", "plan.png"), loaded_s=loaded_s)

    _planned(bench.files[0]).plot("plan.png")
    yield "plot", list(map(figures, bench.files))


def import_(bench: Bench) -> Jobs:
    importer = catalog.find(bench.problem).load_importer()

    def figures(file: Path) -> Figures:
        source = write_source(offloom.load(file))
        python_s = median_seconds(
            lambda: importer(**source.positional, **source.options).save("imported.json"), _BUDGET_S
        )
        run = _offloom("import", bench.problem, *source.words(), "--out", "imported.json")
        return _of_command(run, python_s=python_s)

    yield "import", list(map(figures, bench.files))


def environments(bench: Bench) -> Jobs:
    def figures(form: str, size: dict[str, int]) -> Figures:
        run = python("-m", "benchmarks.speed.environments", bench.problem, form, json.dumps(size))
        return Figures(python_s=float(run.succeeded().output), peak_mb=run.peak_mb)

    for form in forms(bench.problem):
        figures(form, SIZES[bench.problem][0])  # Any compiling would count as memory.
        yield f"step, {form}", [figures(form, size) for size in SIZES[bench.problem]]


def report(bench: Bench) -> Jobs:
    run = python("-m", "benchmarks.speed.report", bench.problem).succeeded()
    saves = map(json.loads, run.output.splitlines())
    yield "report", [Figures(loaded_s=seconds, peak_mb=peak_mb) for seconds, peak_mb in saves]


def startup(bench: Bench) -> Jobs:
    run = _offloom("plan", bench.files[1], NUMBA_CACHE_DIR=str(Path("empty").resolve()))
    assert "Compiling" in run.errors
    yield "first plan, compiling", [_of_command(run)]


def _startup_of_all() -> Iterator[list[str]]:
    commands = {"`import offloom`": ("-c", "import offloom")}
    commands["`offloom --help`"] = ("-m", "offloom", "--help")
    for job, arguments in commands.items():
        median = sorted(python(*arguments) for _ in range(5))[2]
        yield row("", job, [_of_command(median)])


SECTIONS = {
    section.__name__.rstrip("_"): section
    for section in (load, plan, check, plot, import_, environments, report, startup)
}


def measure(problems: list[str], chosen: list[str]) -> Iterator[list[str]]:
    if "startup" in chosen:
        yield from _startup_of_all()
    # A server that is ready has also compiled every kernel, so that no cap is spent on that.
    served = {"plan", "check"} & set(chosen)
    with warm_server("--workers", 1) if served else nullcontext() as server:
        for problem in problems:
            bench = Bench(problem, instance_files(problem), server)
            for name in chosen:
                for job, sizes in SECTIONS[name](bench):
                    yield row(problem, job, sizes)
