"""`python -m benchmarks [NAME...]`. Each figure is a ratio to a baseline measured in the same run."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks import (
    app,
    burn_search,
    kills,
    live,
    parsing,
    pc_3d,
    policy,
    scale,
    scoring,
    study,
    team,
    tricks,
    workspace,
)

BENCHMARKS = {
    module.__name__.rpartition(".")[2]: module
    for module in (
        app,
        scoring,
        burn_search,
        policy,
        pc_3d,
        parsing,
        study,
        workspace,
        scale,
        live,
        kills,
        team,
        tricks,
    )
}

if __name__ == "__main__":
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # users have compiled modules
    names = sys.argv[1:] or list(BENCHMARKS)
    if len(names) > 1:
        # A process each, since a child's peak memory starts at its parent's.
        sys.exit(max(subprocess.run([sys.executable, "-m", "benchmarks", name]).returncode for name in names))
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BEACON_HOME"] = str(Path(folder) / "home")
        BENCHMARKS[names[0]].run(Path(folder))
