"""How far the mean d*50 of `ball` moves when the solver gets four times its budget, on the same planes.

python benchmarks/probe_convergence.py [--planes 30]
"""

import tempfile

import click
from process import measured
from resnet32 import probe_command, resnet32

from cutplane import console


@click.command(help=__doc__)
@click.option("--planes", default=30, help="For each class.")
def main(planes: int) -> None:
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name, subject in {"bundled": {}, "ResNet-32": resnet32()}.items():
            usual = measured(probe_command(**subject, planes=planes), folder).document
            thorough = measured(probe_command(**subject, planes=planes, steps=4 * usual["steps"]), folder).document
            before, after = (run["mean"]["d_star"]["50"]["value"] for run in (usual, thorough))
            gradients = f"{usual['evaluations']:,} and {thorough['evaluations']:,}"
            rows.append([name, f"{before:.2f}", f"{after:.2f}", f"{after / before - 1:+.1%}", gradients])
    print(console.table(("model", "default budget", "four times", "change", "gradients"), rows))


if __name__ == "__main__":
    main()
