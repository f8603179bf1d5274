"""A probe split by class and merged is the probe run whole."""

import numpy as np
import pytest
from toy_models import images, network

import cutplane
from cutplane.specs import ProbeSpec


@pytest.fixture
def job(store):
    return {"model": network(), "dataset": images(), "radius": 1, "precision": 0.3}


def test_merged_shards_equal_the_whole_probe(store, job):
    whole = cutplane.probe(**job)
    shards = [cutplane.probe(**job, shard=f"{index}/4").run_id for index in (3, 1, 4, 2)]
    merged = cutplane.probe(**job, merge=shards)
    assert (merged["targets"], merged["mean"]) == (whole["targets"], whole["mean"])
    assert not any(name.startswith("d_star") for name in store.get_run(shards[0]).data.metrics)


def test_shards_that_are_missing_or_of_another_probe_are_refused(job):
    first, second = (cutplane.probe(**job, shard=f"{index}/2").run_id for index in (1, 2))
    x, y = job["dataset"]
    for changes, cause in [
        ({"merge": [first]}, "every shard once"),
        ({"merge": [first, first]}, "every shard once"),
        ({"merge": [first, "0" * 32]}, "Cannot read the shard"),
        ({"merge": [first, second], "seed": 1}, "another seed"),
        ({"merge": [first, second], "model": network(seed=1)}, "another model"),
        ({"merge": [first, second], "dataset": (np.flip(x, 1), y)}, "another dataset"),
        ({"shard": "3/2"}, "I/N"),
    ]:
        with pytest.raises(cutplane.InputError, match=cause):
            cutplane.probe(**job | changes)


def test_parameters_added_since_a_release_leave_its_keys_alone():
    assert not {"shard", "merge"} & ProbeSpec().identity().keys()
    assert ProbeSpec(shard="1/2").identity()["shard"] == "1/2"
