"""What the checks of `./dev parity` share: their verdicts, and running Weft's programs."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

TOLERANCE = 1e-3
PHOTOGRAPHS = ("astronaut", "chelsea", "coffee", "rocket")

# Whether a check passed, and the line that says what it found.
Finding = tuple[bool, str]


def compare(subject: str, ours: NDArray[np.float32], theirs: NDArray[np.float32]) -> Finding:
    if ours.shape != theirs.shape:
        return False, f"{subject}: the shape is {ours.shape}, and the package's is {theirs.shape}"
    error = np.abs(ours - theirs).max()
    return bool(error <= TOLERANCE), f"{subject}: largest error {error:.1e} in {ours.size:,} logits"


def report(check: Callable[[Path], Iterator[Finding]]) -> None:
    """Prints what `check` finds with a scratch folder, and exits."""
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        for passed, line in check(Path(scratch)):
            print("passed" if passed else "FAILED", line, flush=True)
            failed = failed or not passed
    sys.exit(failed)


def run_and_measure(*command: str | Path) -> tuple[str, float]:
    """What a program prints, and its peak memory in MiB. One that fails has said why, and ends the check."""
    # A child's peak starts at the size of its parent, so a small process stands between.
    measure = "import os, sys; *_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)"
    report = "print(usage.ru_maxrss); sys.exit(os.waitstatus_to_exitcode(status))"
    wrapped = [sys.executable, "-c", f"{measure}; {report}", *map(str, command)]
    result = subprocess.run(wrapped, stdout=subprocess.PIPE, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"weft: {command[0]} ended with status {result.returncode}.")
    output, _, peak = result.stdout.rstrip("\n").rpartition("\n")
    return output, int(peak) / (2**20 if sys.platform == "darwin" else 2**10)


def run(*command: str | Path) -> str:
    return run_and_measure(*command)[0]


def last_results(output: str) -> dict[str, str]:
    """The key=value pairs of the line that an example ends with."""
    return dict(pair.split("=") for pair in output.splitlines()[-1].split())
