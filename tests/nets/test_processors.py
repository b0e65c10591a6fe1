"""The compiled engine on a processor without AVX-512, such as an Arm one."""

import os
import subprocess
import sys

import numpy as np
import pytest

SCRIPT = """
import sys
import numpy as np
from glasswork.nets import BatchNorm, Dense, Dropout, NetRegressor
from glasswork.nets.compiled.epoch import run_epoch
from glasswork.nets.compiled.lanes import HAS_WIDE_REGISTERS

X = np.random.default_rng(0).normal(size=(97, 5))
stacks = [[Dense(35, "tanh"), Dropout(0.2), Dense(70), BatchNorm()], [Dense(1, "silu"), Dense(3)]]
weights = [
    NetRegressor(layers, optimizer="sgd", epochs=2, batch_size=batch).fit(rows, np.sin(X[:, 0])).network_.weights
    for layers, rows in zip(stacks, [X, X[:, :1]])
    for batch in (8, 50)
]
np.savez(sys.argv[1], weights=np.concatenate(weights), wide=HAS_WIDE_REGISTERS, hits=len(run_epoch.stats.cache_hits))
"""


@pytest.mark.slow
def test_a_generic_processor_gets_the_same_weights_from_kernels_of_its_own(tmp_path):
    def fit(**settings):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | settings
        subprocess.run([sys.executable, "-c", SCRIPT, tmp_path / "fit.npz"], env=environment, check=True)
        return dict(np.load(tmp_path / "fit.npz"))

    native = fit()
    if not native["wide"]:
        pytest.skip("Without AVX-512, the other tests already take the general path.")
    generic, native_again = fit(NUMBA_CPU_NAME="generic"), fit()
    assert (generic["wide"], generic["hits"], native_again["hits"]) == (False, 0, 1)
    np.testing.assert_allclose(generic["weights"], native["weights"], atol=1e-5)
    np.testing.assert_allclose(native_again["weights"], native["weights"], atol=1e-5)
