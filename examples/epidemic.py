"""An ODE model: which rates drive the number of infectious people, day by day, in an SEIR epidemic?"""

import numpy as np
import pandas as pd
from scipy import stats
from scipy.integrate import solve_ivp

import glasswork as gw

DAYS = np.arange(0, 161, 4)
INPUTS = {
    "contact_rate": (0.35, 0.55),
    "latent_days": stats.gamma(25, scale=0.16),
    "infectious_days": (5, 8),
    "first_cases": gw.Float(1e-4, 1e-3, log=True),
}


def infectious(X: np.ndarray) -> pd.DataFrame:
    """The infectious share of the population on each day. All runs are solved as one system."""
    contact, latent, lasting, first = X.T

    def change(day: float, state: np.ndarray) -> np.ndarray:
        susceptible, exposed, ill = state.reshape(3, -1)
        infections = contact * susceptible * ill
        return np.concatenate([-infections, infections - exposed / latent, exposed / latent - ill / lasting])

    start = np.concatenate([1 - first, np.zeros(len(X)), first])
    solution = solve_ivp(change, (0, DAYS[-1]), start, t_eval=DAYS, rtol=1e-6, atol=1e-10)
    return pd.DataFrame(solution.y[2 * len(X) :], columns=DAYS)


def main() -> gw.sensitivity.Sobol:
    found = gw.sensitivity.sobol(infectious, INPUTS, n=1024)
    # Further questions of the same runs cost nothing.
    print(found, gw.sensitivity.analyze(found, components=3), sep="\n\n")
    found.chart().save("epidemic_indices.png")
    gw.sensitivity.analyze(found, method="propagate").chart().save("epidemic_spread.png")
    gw.sensitivity.morris(lambda X: infectious(X).max(axis=1), INPUTS).chart().save("epidemic_peak.png")
    return found


if __name__ == "__main__":
    main()
