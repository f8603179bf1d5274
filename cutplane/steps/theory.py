"""`theory`: the closest approach of random subspaces, simulated and from its formula."""

import numpy as np
import pandas as pd

from cutplane import console
from cutplane.geometry.theory import expected_distance, simulate_distances
from cutplane.plots.theory import approach_figure
from cutplane.result import Result
from cutplane.specs.theory import TheorySpec
from cutplane.tracking.lifecycle import open_run

RESULT_VERSION = 1
DEFAULT_SHARES = (0.1, 0.4, 0.7, 0.9)


def _simulate(spec: TheorySpec, target_dims: list[int]) -> pd.DataFrame:
    size, rng = spec.input_dim, np.random.default_rng(spec.seed)
    squares = np.zeros((len(target_dims), size + 1))
    with console.progress_bar("Simulating", spec.planes, "plane") as bar:
        for _ in range(spec.planes):
            squares += simulate_distances(size, target_dims, rng) ** 2
            bar.update()
    table = pd.MultiIndex.from_product([target_dims, range(size + 1)], names=["target_dim", "dim"]).to_frame(
        index=False
    )
    table["measured"] = np.sqrt(squares / spec.planes).ravel()
    table["formula"] = expected_distance(size, table["target_dim"].to_numpy(), table["dim"].to_numpy())
    return table


def run(spec: TheorySpec) -> Result:
    target_dims = sorted(set(spec.target_dims or (int(share * spec.input_dim) for share in DEFAULT_SHARES)))
    with open_run(spec) as tracked:
        table = _simulate(spec, target_dims)
        targets = []
        for target_dim, rows in table.groupby("target_dim"):
            series = {f"{name}/n_{target_dim}": rows[["dim", name]].to_numpy() for name in ("measured", "formula")}
            tracked.log_series(series)
            targets.append(
                {
                    "target_dim": int(target_dim),
                    "meets_at": int(rows["dim"][rows["measured"] == 0].min()),
                    "largest_error": float((rows["measured"] - rows["formula"]).abs().max()),
                }
            )
        tracked.log_metrics({"largest_error": max(target["largest_error"] for target in targets)})
        tracked.log_table("distances", table)
        tracked.log_figure("approach.png", approach_figure(table, spec.input_dim))
        summary = console.table(
            ("target dimension n", "planes meet it at d", "largest gap to the formula"),
            [(target["target_dim"], target["meets_at"], f"{target['largest_error']:.4f}") for target in targets],
        )
        return tracked.result({"input_dim": spec.input_dim, "targets": targets}, summary, version=RESULT_VERSION)
