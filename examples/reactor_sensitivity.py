"""Which control blade drives the power of each fuel element of the MIT research reactor?

The 1,000 stored simulations follow no design, so an emulator supplies the indices. The data is downloaded once;
to use a copy instead, give its folder: python examples/reactor_sensitivity.py FOLDER
"""

import sys

import glasswork as gw


def main(folder: str | None = None) -> tuple[gw.sensitivity.Emulator, gw.sensitivity.Sobol]:
    reactor = gw.datasets.load("mit_reactor", folder=folder)
    blades, powers = reactor
    emulator = gw.sensitivity.fit_emulator(blades, powers)
    found = emulator.sobol()
    leaders = found.frame()["total"].unstack().idxmax(axis=1)
    print(found, "Fuel elements by the blade that drives them most:", sep="\n\n")
    for blade, elements in leaders.groupby(leaders):
        print(f"  {blade}: {', '.join(elements.index)}")
    print(reactor.credit)
    found.chart().save("reactor_indices.png")
    emulator.chart().save("reactor_emulator.png")
    return emulator, found


if __name__ == "__main__":
    main(*sys.argv[1:])
