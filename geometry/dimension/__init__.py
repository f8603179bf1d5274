"""Estimators of intrinsic dimension. `measure.measure` runs any of them on one neighbour search."""
