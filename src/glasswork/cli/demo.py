"""`glasswork demo`."""

from pathlib import Path

from glasswork.core.errors import GlassworkError


def demo(*, out: Path = Path("demo"), rows: int = 4000) -> None:
    """Try the main job on a synthetic, messy table of property listings.

    Parameters
    ----------
    out
        The folder for the tables, the study, the report and the flags.
    rows
        How many labelled listings to make up.
    """
    from glasswork import datasets, tables
    from glasswork.cli.predict import predict
    from glasswork.cli.run import run

    labelled, new = out / "synthetic_listings.csv", out / "synthetic_new_listings.csv"
    if out.is_dir() and any(out.iterdir()) and not labelled.exists():
        raise GlassworkError(
            f"The folder {out} holds other files, which the demo might replace. Name a new one with --out."
        )
    tables.write(datasets.listings(rows), labelled)
    tables.write(datasets.listings(500, seed=1, labelled=False), new)
    print(f"Made up {rows:,} synthetic listings.\n")
    print(f'$ glasswork run {labelled} --target junk --goal "recall>=0.9" --out {out}')
    run(labelled, target=["junk"], goal="recall>=0.9", out=out)
    print(f"\n$ glasswork predict {out / 'model.study'} {new} --reasons 3 -o {out / 'flags.csv'}", flush=True)
    predict(out / "model.study", new, output=out / "flags.csv", reasons=3)
