"""The model and data of the probe's benchmarks, under CUTPLANE_DATA."""

import os
from pathlib import Path


def resnet32() -> dict[str, str]:
    """As parameters of `probe`."""
    return {
        "model": str(Path(os.environ["CUTPLANE_DATA"], "cifar10-resnet32.h5").absolute()),
        "dataset": "cifar10",
        "mean": "0.4914,0.4822,0.4465",
        "std": "0.2470,0.2435,0.2616",
    }


def probe_command(**parameters: object) -> list[str]:
    return ["-m", "cutplane", "probe", "--json", *(f"--{name}={value}" for name, value in parameters.items())]
