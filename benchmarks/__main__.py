"""Runs the benchmarks and prints a Markdown table."""

import compileall
import pkgutil
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from benchmarks.harness import CACHE, Bench


@click.command()
@click.argument("names", nargs=-1)
@click.option("--scale", default=1.0, help="Multiply the size of every input.")
@click.option("--repeats", default=5, help="Rounds to take the median of.")
def main(names: tuple[str, ...], scale: float, repeats: int) -> None:
    """Run the benchmarks NAMES, or all of them."""
    found = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    # An installed package has its bytecode, and so do the baselines.
    for package in ("ledger_core", "adapters", "report"):
        compileall.compile_dir(CACHE.parent / package, quiet=1)
    print("| Work | Ours | Baseline | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    # Beside the checkout, because a temporary folder may be in memory, where syncs are free.
    CACHE.mkdir(exist_ok=True)
    for name in names or [name for name in found if name != "__main__"]:
        measure = getattr(import_module(f"benchmarks.{name}"), "measure", None)
        if measure is None:
            continue
        with TemporaryDirectory(dir=CACHE) as scratch:
            for row in measure(Bench(Path(scratch), scale, repeats)):
                word, bound = ("better", "≥") if row.goal == "faster" else ("of it", "≤")
                print(
                    f"| {row.work} | {row.ours:.4g} {row.unit} "
                    f"| {row.against}: {row.baseline:.4g} {row.unit} | {row.ratio:.2f}x {word} "
                    f"| {bound} {row.target:g}x | {'yes' if row.met else '**no**'} |",
                    flush=True,
                )


main()
