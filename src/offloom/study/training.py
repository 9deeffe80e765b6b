"""Training a problem's method by name."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from offloom import api, catalog
from offloom.core.errors import InputError, import_extra, prefix_errors, require_known, short_repr
from offloom.core.io.files import PathLike, read_toml, require_folder
from offloom.core.problem import Options
from offloom.core.schema import Instance

_TRAIN_EXTRA = ("torch", "onnxscript", "safetensors", "tensorboard")


def train(
    method: str,
    out: PathLike,
    *,
    problem: str | None = None,
    preset: str = "quick",
    seed: int = 0,
    device: str = "cpu",
    settings: Mapping[str, Any] | None = None,
    config: PathLike | None = None,
    instances: Iterable[api.InstanceLike] = (),
    resume: bool = False,
    progress: bool = False,
) -> Path:
    """Train a learned method in a folder, which then works as a method. The same call resumes.

    Parameters
    ----------
    method
        The learner's name, such as "sage".
    out
        The folder of the run.
    problem
        Needed only if several problems have a learner of that name, and no instances are given.
    preset
        The settings to start from; "quick" by default.
    seed
        Of the networks and the episodes; 0 by default.
    device
        A PyTorch device; "cpu" by default.
    settings
        Values that override the preset and `config`.
    config
        A TOML file of values that override the preset.
    instances
        Instances to train on, in place of the problem's generator.
    resume
        Go on with a run that other code trained, which is refused otherwise.
    progress
        Show a progress bar.

    Returns
    -------
    Path
        `out`, which holds the policy, the log and the settings.

    Raises
    ------
    InputError
        If a name, a setting, an instance or the folder is refused, or PyTorch is not installed.
    DivergedError
        If a loss stops being finite.

    Examples
    --------
    >>> import offloom
    >>> run = offloom.train("sage", "runs/sage")  # doctest: +SKIP
    >>> plan = offloom.plan(offloom.generate("dispatch", 0), run)  # doctest: +SKIP
    """
    seed = Options.parse({"seed": seed}).seed
    require_folder(out)
    layers = [] if config is None else [read_toml(config)]
    if isinstance(instances, Instance | Mapping | str | Path):
        instances = [instances]
    loaded = tuple(map(api.load, instances))
    require_train_extra()
    from offloom.learn.recipe import Job
    from offloom.learn.run import Run
    from offloom.learn.storage.folder import preset_of_run

    method = str(method).lower()
    problem = problem or (loaded[0].problem if loaded else _problem_of(method))
    recipes = catalog.find(problem).load_recipes()
    require_known(method, recipes, "method")
    for place, instance in enumerate(loaded):
        if instance.problem != problem:
            raise InputError(
                f"instances[{place}]: is for {short_repr(instance.problem)}; "
                f"give instances of {short_repr(problem)} alone"
            )
    recipe = recipes[method]
    require_known(preset, recipe.presets, "preset")
    preset = preset_of_run(Path(out), recipe, preset)
    # Settings are judged together, as one may be valid only beside another.
    sources = [str(config)] * len(layers) + ["settings"] * bool(settings)
    with prefix_errors(" or ".join(sources) or preset):
        chosen = recipe.configure(preset, *layers, settings or {})
    Run(recipe, Job(problem, method, chosen, seed, device, loaded), out).finish(progress, resume)
    return Path(out)


def require_train_extra() -> None:
    """Raise `MissingExtraError` unless all that training imports is installed."""
    for module in _TRAIN_EXTRA:
        import_extra(module, "train")


def _problem_of(method: str) -> str:
    learned = (problem for problem in catalog.names() if catalog.find(problem).load_policy)
    known = {problem: catalog.find(problem).load_recipes() for problem in learned}
    require_known(method, {name: None for recipes in known.values() for name in recipes}, "method")
    first, *others = (problem for problem, recipes in known.items() if method in recipes)
    if others:
        raise InputError(
            f"problem: {short_repr(method)} is a method of {' and '.join([first, *others])}; "
            "choose one with --problem"
        )
    return first
