"""The GPU check must run on a host that has little besides Keras and JAX."""

import json
import os
import subprocess
import sys
from pathlib import Path

SCRIPT = Path(__file__).parents[1] / "benchmarks" / "gpu_check.py"
ABSENT = ("tensorflow", "mlflow", "pandas", "matplotlib", "sklearn", "skimage", "filelock", "platformdirs", "yaml")


def test_each_check_runs_without_the_large_libraries(tmp_path):
    program = f"""
import json, runpy, sys
sys.modules.update(dict.fromkeys({ABSENT}))
checks = runpy.run_path({str(SCRIPT)!r})
print(json.dumps([checks[name](0.02).value for name in ("keras_probe", "neighbours", "training")]))
"""
    environment = os.environ | {"KERAS_BACKEND": "jax"}
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=environment)
    score, distance, accuracy = json.loads(output)
    assert (0.4 < score < 0.9, distance > 0, accuracy > 0.3) == (True, True, True)
