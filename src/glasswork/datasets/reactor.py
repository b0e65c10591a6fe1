"""The ten engineering benchmarks that pyMAISE collected."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glasswork import tables
from glasswork.core.errors import check_choice
from glasswork.core.types import FilePath
from glasswork.datasets.files import fetch
from glasswork.tables import Dataset

_COLLECTION = "From pyMAISE (github.com/aims-umich/pyMAISE, Apache-2.0)."
_LOCA_SERIES = {
    "loca_pct.csv": "cladding temperature",
    "loca_core_pressure.csv": "core pressure",
    "loca_water_level.csv": "water level",
    "loca_break_flow_rate.csv": "break flow rate",
}
_SIGNALS = (
    *("A+IGBT-I", "A+*IGBT-I", "B+IGBT-I", "B+*IGBT-I", "C+IGBT-I", "C+*IGBT-I"),
    *("A-Flux", "B-Flux", "C-Flux", "Mod-V", "Mod-I", "CB-I", "CB-V", "DV/DT"),
)
# A fault's description names the part that failed. The first match counts.
_FAULTS = {
    "IGBT": "IGBT",
    "CB or TPS": "CB|CapBank|TPS",
    "driver": "Driver",
    "flux": "Flux|FLUX",
    "DV/DT": "DV/DT",
    "SCR": "SCR",
}


class _Benchmark(NamedTuple):
    about: str
    files: tuple[str, ...]
    paper: str = ""


_BENCHMARKS = {
    "mit_reactor": _Benchmark(
        "6 control blade heights → power of 22 fuel elements",
        ("crx.csv", "powery.csv"),
        "Radaideh, Du, Seurin, Seyler, Gu, Wang and Shirvan (2023), doi:10.1016/j.nucengdes.2023.112423",
    ),
    "reactor_physics": _Benchmark(
        "8 cross sections → multiplication factor k",
        ("xs.csv",),
        "Radaideh, Surani, O'Grady and Kozlowski (2019), doi:10.1016/j.anucene.2019.02.002",
    ),
    "fuel_performance": _Benchmark(
        "13 properties of a fuel rod → 4 responses",
        ("fp_inp.csv", "fp_out.csv"),
        "Radaideh and Kozlowski (2020), doi:10.1016/j.ress.2019.106731",
    ),
    "heat_conduction": _Benchmark("7 properties of a fuel rod → centreline temperature", ("heat.csv",)),
    "bwr": _Benchmark(
        "9 settings of a boiling water micro-core → k and 4 peaking factors",
        ("bwr_input.csv", "bwr_output.csv"),
    ),
    "rod_ejection": _Benchmark(
        "4 parameters of the accident → 4 responses", ("rea_inputs.csv", "rea_outputs.csv")
    ),
    "critical_heat_flux": _Benchmark(
        "6 flow conditions → critical heat flux (synthetic)", ("chf_train_synth.csv", "chf_test_synth.csv")
    ),
    "htgr": _Benchmark(
        "8 control drum angles → each quadrant's share of the flux",
        ("microreactor.csv",),
        "Price, Radaideh and Kochunas (2022), doi:10.1016/j.nucengdes.2022.111776",
    ),
    "loss_of_coolant": _Benchmark(
        "40 constants → 4 series of 400 steps",
        ("loca_inp.csv", *_LOCA_SERIES),
        "Radaideh, Pigg, Kozlowski, Deng and Qu (2020), doi:10.1016/j.eswa.2020.113699",
    ),
    "accelerator_faults": _Benchmark(
        "pulses of 4,500 steps × 14 signals → run or fault",
        ("DTL.npy", "DTL_labels.npy"),
        "the Spallation Neutron Source (2022), doi:10.1016/j.dib.2022.108473",
    ),
}


def catalogue() -> pd.DataFrame:
    """The benchmarks that `load` knows: what each predicts, its files, and whose it is."""
    rows = [
        (name, found.about, ", ".join(found.files), _credit(found)) for name, found in _BENCHMARKS.items()
    ]
    return pd.DataFrame(rows, columns=["name", "about", "files", "credit"])


def _credit(benchmark: _Benchmark) -> str:
    return f"Data by {benchmark.paper}. {_COLLECTION}" if benchmark.paper else _COLLECTION


def load(
    name: str, *, folder: FilePath | None = None, mirror: str | None = None, fault_kinds: bool = False
) -> Dataset:
    """One of the benchmarks in `catalogue()`, downloaded once into the user's cache. Every file is checksummed.

    Args:
        folder: A folder that holds the files already. Nothing is downloaded.
        mirror: The address of a folder to download from, in place of the publishers'.
        fault_kinds: For "accelerator_faults": label each pulse with the part that failed.
    """
    check_choice("benchmark", name, _BENCHMARKS)
    benchmark = _BENCHMARKS[name]
    paths = [fetch(file, folder, mirror) for file in benchmark.files]
    extras: dict[str, Any] = {"credit": _credit(benchmark)}
    if name == "accelerator_faults":
        return Dataset(
            np.load(paths[0]), _pulse_labels(paths[1], fault_kinds), (_SIGNALS, ("state",)), **extras
        )
    if name == "loss_of_coolant":
        X = tables.read(paths[0])
        # Each series file has a row a step and a column a run.
        y = np.stack([np.loadtxt(path, delimiter=",", encoding="utf-8-sig").T for path in paths[1:]], axis=-1)
        return Dataset(X, y, (tuple(X.columns), tuple(_LOCA_SERIES.values())), **extras)
    if name == "critical_heat_flux":
        train, test = map(tables.read, paths)
        both = pd.concat([train, test], ignore_index=True)
        X, y = both.iloc[:, :-1], both.iloc[:, -1]
        extras["given_split"] = (np.arange(len(train)), np.arange(len(train), len(both)))
    elif name == "htgr":
        angles, fluxes = [f"theta{drum}" for drum in range(1, 9)], [f"fluxQ{part}" for part in range(1, 5)]
        X, y = tables.read_xy(paths[0], inputs=angles, outputs=fluxes)
        y = y.div(y.sum(axis=1), axis=0)
    else:
        X, y = tables.read_xy(paths[0], paths[1]) if len(paths) == 2 else tables.read_xy(paths[0], outputs=-1)
    return Dataset(X, y, **extras)


def _pulse_labels(path: Path, fault_kinds: bool) -> pd.Series:
    # The publishers pickled this array. It is safe to load only because its checksum has been verified.
    state, description = np.load(path, allow_pickle=True).astype(str)[:, 1:3].T
    if not fault_kinds:
        return pd.Series(state, name="state")
    texts = pd.Series(description)
    kinds = [state == "Run", *(texts.str.contains(pattern).to_numpy() for pattern in _FAULTS.values())]
    return pd.Series(np.select(kinds, ["normal", *_FAULTS], "other"), name="state")
