"""Optuna's TPE, asked for positions on our axes."""

from itertools import chain
from typing import Any

import numpy as np
import optuna

from glasswork.core.seeds import derive_seed
from glasswork.tune.engine import Candidate, Engine
from glasswork.tune.estimators import Params, params_key
from glasswork.tune.space import Space

_BRANCH = "branch"
#: After so many repeats of known points, a random new one is taken.
_ATTEMPTS = 4


def explore(engine: Engine, space: Space, seed: int, batch: int) -> None:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        _explore(engine, space, seed, batch)
    finally:
        optuna.logging.set_verbosity(verbosity)


def _explore(engine: Engine, space: Space, seed: int, batch: int) -> None:
    # One sampler serves the whole search: a resumed one replays it from the start.
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=derive_seed(seed, "tpe")))
    spare = space.draws(seed, "tpe")
    while True:
        chosen: dict[str, tuple[Params, Any]] = {}
        for _ in range(batch):
            asked = (_ask(study, space) for _ in range(_ATTEMPTS))
            for params, told in chain(asked, ((params, None) for params in spare)):
                if not engine.has_tried(params) and (key := params_key(params)) not in chosen:
                    chosen[key] = params, told
                    break
        if not chosen:
            return
        trials = engine.run(Candidate(params) for params, _ in chosen.values())
        for (_, told), loss in zip(chosen.values(), engine.losses(trials), strict=True):
            if told is not None:
                study.add_trial(optuna.trial.create_trial(value=np.inf if np.isnan(loss) else loss, **told))


def _ask(study: Any, space: Space) -> tuple[Params, dict[str, Any]]:
    """A point, and how to tell Optuna of it: by its active parameters alone."""
    trial = study.ask()
    branch = trial.suggest_categorical(_BRANCH, range(len(space.branches)))
    positions = []
    for name, axis in space.branches[branch].items():
        if axis.levels is not None and (not axis.ordered or len(axis.levels) <= 2):
            level = trial.suggest_categorical(f"{branch}/{name}", range(len(axis.levels)))
            positions.append(axis.snap(np.array((level + 0.5) / len(axis.levels))))
        else:
            positions.append(trial.suggest_float(f"{branch}/{name}", 0, 1))
    params = space.point(positions, branch)
    names = [_BRANCH, *(f"{branch}/{name}" for name in params)]
    values, distributions = trial.params, trial.distributions
    study.tell(trial, state=optuna.trial.TrialState.FAIL)  # The sampler passes over failed trials.
    return params, {
        "params": {name: values[name] for name in names},
        "distributions": {name: distributions[name] for name in names},
    }
