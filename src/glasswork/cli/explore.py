"""`glasswork explore`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from glasswork.cli.options import Reading


def explore(
    model: str | None = None,
    data: Path | None = None,
    /,
    *,
    target: str | None = None,
    port: int = 0,
    browser: Annotated[bool, Parameter(negative="--no-browser")] = True,
    trust_pickle: bool = False,
    seed: int = 0,
    reading: Reading | None = None,
) -> None:
    """See why a model predicts what it does, in the browser.

    Parameters
    ----------
    model
        A study, PMML, skops, a LightGBM or XGBoost file, or module:name. Without one, the page offers an example
        and uploads.
    data
        The table to explore. Without one, a study shows its stored sample.
    target
        The column that holds the true outcome. It is found by itself where that is plain.
    port
        The port on 127.0.0.1; 0 takes any free one.
    browser
        Open the link, as well as printing it.
    trust_pickle
        Open a pickle or joblib MODEL, which can run any code. Uploads never can.
    seed
        Fixes the samples.
    """
    from glasswork import explorer
    from glasswork.study import open_model

    explorer.explore(
        None if model is None else open_model(model, trust_pickle=trust_pickle),
        data,
        target=target,
        port=port,
        browser=browser,
        wait=True,
        name=model and Path(model).name,
        reading=(reading or Reading()).options(),
        seed=seed,
    )
