"""These run on a copy of the package, in new processes."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from numba.core.codegen import JITCodeLibrary
from numba.extending import is_jitted
from scipy import stats

import offloom
from offloom import catalog
from offloom.core.jit.dependencies import stamp
from offloom.core.jit.kernel import kernel
from offloom.core.search.rng import below, new_rng

PROGRAM = """
import logging
logging.basicConfig(level="INFO")
from offloom.caller import twice
print(twice())
"""
KEPT = "for this machine; later runs skip this."


@pytest.fixture
def package(tmp_path):
    source, copy = Path(offloom.__file__).parent, tmp_path / "offloom"
    shutil.copytree(source / "core", copy / "core", ignore=shutil.ignore_patterns("__pycache__"))
    header = "from offloom.core.jit.kernel import kernel\n"
    (copy / "__init__.py").touch()
    (copy / "constant.py").write_text("VALUE = 1\n")
    (copy / "callee.py").write_text(
        f"{header}from offloom.constant import VALUE\n@kernel\ndef once():\n    return VALUE\n"
    )
    (copy / "caller.py").write_text(
        f"{header}from offloom import callee\n@kernel\ndef twice():\n    return 2 * callee.once()\n"
    )
    return copy


def run(package, program=PROGRAM, **variables):
    environment = {k: v for k, v in os.environ.items() if k != "NUMBA_CACHE_DIR"} | variables
    command = [sys.executable, "-B", "-c", program]
    done = subprocess.run(
        command, cwd=package.parent, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), done.stderr.partition("Compiling")[2].strip()


def test_an_edit_two_imports_away_renews_the_cache(package):
    assert run(package) == ("2", KEPT)
    assert run(package) == ("2", "")
    (package / "constant.py").write_text("VALUE = 5\n")
    assert run(package) == ("10", KEPT)


HEADER = "from offloom.core.jit.kernel import kernel\n"
CALLEE = f"{HEADER}VALUE = 1\n@kernel\ndef once():\n    return 1\n"
LAZY = "import lazy_loader\n__getattr__, _, _ = lazy_loader.attach_stub(__name__, __file__)\n"
ROUTES = {
    "eager/__init__.py": "from .inner import VALUE, once\n",
    "eager/inner.py": CALLEE,
    "lazy/__init__.py": LAZY,
    "lazy/__init__.pyi": "from .inner import VALUE as VALUE\nfrom .inner import once as once\n",
    "lazy/inner.py": CALLEE,
    "plugin/__init__.py": "",
    "plugin/inner.py": CALLEE,
    "plugin/extended.py": """
import numba
from numba.extending import intrinsic, overload, register_jitable
from .inner import VALUE

@register_jitable
def once():
    return 1

@intrinsic
def lowered(context):
    return numba.int64(), lambda context, *_: context.get_constant(numba.int64, VALUE)

def stub(): ...

@overload(stub)
def _compiled():
    return lambda: lowered()

@numba.vectorize
def opaque(x):
    return x * VALUE
""",
    "plugin/data.py": (
        "import collections, numpy\nTABLE = numpy.zeros(5000)\nTABLE[2500] = 1\n"
        "Pair = collections.namedtuple('Pair', 'first second')\n"
    ),
    "plugin/calls.py": f"""{HEADER}
import lazy, offloom.callee
from eager import VALUE, once
from . import extended, inner
from .data import TABLE, Pair

def make(callee):
    return kernel(lambda: callee())

KERNELS = [
    kernel(lambda: once()),
    kernel(lambda: VALUE),
    kernel(lambda: lazy.once()),
    kernel(lambda: lazy.VALUE),
    kernel(lambda: inner.once()),
    kernel(lambda: offloom.callee.once()),
    kernel(lambda: int(TABLE[2500])),
    make(inner.once),
    kernel(lambda: extended.once()),
    kernel(lambda: extended.stub()),
    kernel(lambda: extended.opaque(1)),
]
first = kernel(lambda pair: pair.first)
print([each() for each in KERNELS], first(Pair(1, 5)))
print(sum(len(each.stats.cache_hits) for each in [*KERNELS, first]))
""",
}


def test_callees_and_constants_are_followed_however_they_are_imported(package):
    def edit(old, new):
        for file in [package / "constant.py", *(package.parent / name for name in ROUTES)]:
            file.write_text(file.read_text().replace(old, new))

    for name, text in ROUTES.items():
        (package.parent / name).parent.mkdir(exist_ok=True)
        (package.parent / name).write_text(text)
    assert run(package, "import plugin.calls")[0] == f"{[1] * 11} 1\n0"
    edit("VALUE = 1", "VALUE = 1  # A comment.")
    # All are loaded but the one that calls a vectorised function.
    assert run(package, "import plugin.calls")[0] == f"{[1] * 11} 1\n11"
    for old, new in [("= 1", "= 5"), ("return 1", "return 5"), ("first second", "second first")]:
        edit(old, new)
    assert run(package, "import plugin.calls")[0] == f"{[5] * 11} 5\n0"


@pytest.mark.parametrize("problem", catalog.BUILT_IN)
def test_every_kernel_of_a_problem_can_be_cached(problem):
    catalog.find(problem)
    modules = [x for name, x in sys.modules.items() if name.startswith(f"offloom.{problem}.")]
    kernels = {x for module in modules for x in vars(module).values() if is_jitted(x)}
    assert len({stamp(each) for each in kernels}) == len(kernels) > 0


def test_a_cached_kernel_loads_without_scipy(package):
    program = f"{PROGRAM}import sys\nprint('scipy.linalg' in sys.modules)"
    assert run(package, program)[1] == KEPT
    assert run(package, program) == ("2\nFalse", "")


def test_kernels_run_with_nowhere_to_cache(package):
    blocked = package / "__pycache__"
    blocked.touch()  # A file in the folder's place stops even a privileged user.
    answer, notice = run(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked))
    assert answer == "2"
    assert "set NUMBA_CACHE_DIR" in notice


@pytest.fixture
def new_kernel(tmp_path, monkeypatch):
    """Makes the same kernel afresh, as a new process would, with its cache in `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(numba.config, "DISABLE_JIT", False)
    return lambda: kernel(seven)


def seven():
    return 7


@pytest.mark.parametrize("kept", [0, 0.5])
def test_half_a_cache_file_is_compiled_again(new_kernel, tmp_path, kept):
    new_kernel()()
    [file] = tmp_path.rglob("*.nbc")
    os.truncate(file, int(kept * file.stat().st_size))
    mending, later = new_kernel(), new_kernel()
    assert (mending(), later()) == (7, 7)
    assert (len(mending.stats.cache_hits), len(later.stats.cache_hits)) == (0, 1)


def test_a_cache_folder_that_stops_being_writable_costs_only_time(new_kernel, tmp_path):
    compiled = new_kernel()
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()
    assert compiled() == 7


@pytest.mark.parametrize(
    "hook",
    [
        "CacheImpl.filename_base",
        "IndexDataCacheFile._load_data",
        "IndexDataCacheFile._save_data",
        "CompileResultCacheImpl.rebuild",
    ],
)
def test_a_numba_without_one_of_the_hooks_compiles_plainly(new_kernel, monkeypatch, hook):
    monkeypatch.setattr(f"numba.core.caching.{hook}", property())  # Reading it now fails.
    first, second = new_kernel(), new_kernel()
    assert (first(), second(), len(second.stats.cache_hits)) == (7, 7, 0)


def test_ctrl_c_inside_llvm_stops_the_call_and_the_next_one_works(new_kernel, monkeypatch):
    """LLVM's callbacks swallow exceptions, and then the call would go on or crash."""
    pressed, dump = [], JITCodeLibrary._object_compiled_hook

    def press_once(module, code):
        if not pressed:
            pressed.append(True)
            signal.raise_signal(signal.SIGINT)
        dump(module, code)

    compiled = new_kernel()
    engine = compiled.targetctx.codegen()._engine._ee
    monkeypatch.setattr(engine, "_object_cache_notify", press_once)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            compiled()
    finally:
        assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
    assert (compiled(), new_kernel()()) == (7, 7)


def test_compiled_plans_equal_interpreted_ones(tmp_path):
    program = """
import offloom
for executors in (7, 14):
    instance = offloom.generate("dispatch", executors=executors, tasks=4, rounds=1)
    print([offloom.plan(instance, m).chains.tolist() for m in ("planner", "mo", "greedy")])
"""
    here = tmp_path / "any"
    assert run(here, program, NUMBA_DISABLE_JIT="1")[0] == run(here, program, PYTHONHASHSEED="1")[0]


def test_the_stream_is_uniform():
    rng = new_rng(0)
    pairs = [10 * below(rng, 10) + below(rng, 10) for _ in range(20_000)]
    assert stats.chisquare(np.bincount(pairs, minlength=100)).pvalue > 0.01
