"""Which setting of a toy catapult decides its range? Five shots, then ten chosen ones.

The catapult is a made-up physical model. With a real one, `glasswork sensitivity next` keeps the shots in a CSV.
"""

import numpy as np
import pandas as pd

import glasswork as gw

INPUTS = {
    "rotation_axis": (0.02, 0.08),  # Metres from the arm's lower end to its pivot.
    "arm_stop": (35, 70),  # Degrees above the horizontal at which the arm is stopped.
    "spring_binding_1": (0.16, 0.24),  # Metres along the arm at which the spring pulls.
    "spring_binding_2": (0.18, 0.26),  # Metres up the mast at which it is anchored.
}
ARM_LENGTH, ARM_MASS, BALL_MASS, GRAVITY = 0.45, 0.06, 0.02, 9.81
MAST_AHEAD, SLACK_LENGTH, STIFFNESS = 0.10, 0.10, 90.0


def shoot(shots: pd.DataFrame) -> pd.Series:
    """The range in metres: the spring's energy swings the arm up from flat, and the ball flies without drag."""
    axis, stop = shots["rotation_axis"], np.radians(shots["arm_stop"])
    lever, reach = shots["spring_binding_1"] - axis, ARM_LENGTH - axis

    def spring_energy(angle: pd.Series | float) -> pd.Series:
        length = np.hypot(
            MAST_AHEAD + lever * np.cos(angle), shots["spring_binding_2"] - lever * np.sin(angle)
        )
        return STIFFNESS * np.maximum(length - SLACK_LENGTH, 0) ** 2 / 2

    middle, height = ARM_LENGTH / 2 - axis, reach * np.sin(stop)
    lifting = GRAVITY * (ARM_MASS * middle * np.sin(stop) + BALL_MASS * height)
    inertia = ARM_MASS * (ARM_LENGTH**2 / 12 + middle**2) + BALL_MASS * reach**2
    speed = reach * np.sqrt(2 * (spring_energy(0.0) - spring_energy(stop) - lifting) / inertia)
    forward, upward = speed * np.sin(stop), speed * np.cos(stop)
    return (forward * (upward + np.sqrt(upward**2 + 2 * GRAVITY * height)) / GRAVITY).rename("range")


def main() -> tuple[gw.sensitivity.Sobol, gw.sensitivity.Sobol]:
    experiment = gw.sensitivity.Experiment(INPUTS)
    shots = experiment.ask(5)
    experiment.tell(shots, shoot(shots))
    print(experiment.emulator().sobol(), end="\n\n")
    for _ in range(10):
        shot = experiment.ask()
        experiment.tell(shot, shoot(shot))
    emulator = experiment.emulator()
    found = emulator.sobol()
    truth = gw.sensitivity.sobol(
        lambda X: shoot(pd.DataFrame(X, columns=list(INPUTS))), INPUTS, tolerance=0.002
    )
    print(found, "What only a simulated catapult can afford:", truth, sep="\n\n")
    emulator.main_effects().chart().save("catapult_effects.png")
    return found, truth


if __name__ == "__main__":
    main()
