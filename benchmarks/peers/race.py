"""Times contenders in turns, each in a process of its own, so that a slow spell of the machine falls on them all."""

import contextlib
import dataclasses
import math
import os
import select
import signal
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Self

SAMPLE_SECONDS = 0.04
TOLERANCE = 1e-4
# A call that takes longer than this needs no warm-up, and gets a third of the rounds.
LONG_SECONDS = 0.3
# These would make OpenBLAS use the kernels of another processor.
IGNORED_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
ENVIRONMENT = {
    # Otherwise glibc hands large temporaries back to the kernel, and a peer's time is mostly page faults.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**30),
    # The contenders share a GPU's memory.
    "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
}


def allowed_cores() -> list[int]:
    return sorted(os.sched_getaffinity(0)) if sys.platform == "linux" else list(range(os.cpu_count() or 1))


class WorkerError(SystemExit):
    """A worker ended without an answer. Unless this is caught, the program ends with its message."""


class WorkerTimeoutError(WorkerError):
    """A worker was stopped because it took too long."""


class Worker:
    """A process that answers the requests of serve.py, on `cores` or else on any. The first request starts it."""

    def __init__(self, label: str, command: list[str | Path], cores: list[int] | None) -> None:
        self.label = label
        self._command = command
        self._cores = cores
        self._threads = len(cores) if cores else 1
        self._process: subprocess.Popen[str] | None = None

    def ask(self, request: str, patience: float | None = None) -> list[float]:
        """Waits at most `patience` seconds. After an error, the next request starts a new process."""
        process = self._process = self._process or self._start()
        assert process.stdin and process.stdout
        process.send_signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            print(request, file=process.stdin, flush=True)
        if patience is not None and not select.select([process.stdout], [], [], max(patience, 0))[0]:
            self.close()
            raise WorkerTimeoutError(f"weft: {self.label} took over {patience:.0f} s on the request '{request}'.")
        if not (answer := process.stdout.readline()):
            self._process = None
            raise WorkerError(f"weft: {self.label} ended with status {process.wait()} on the request '{request}'.")
        # An idle pool of threads spins for a while, which would slow the next contender.
        if self._threads > 1:
            process.send_signal(signal.SIGSTOP)
        return [float(word) for word in answer.split()]

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            process.send_signal(signal.SIGCONT)
            process.terminate()
            process.wait()

    def _start(self) -> subprocess.Popen[str]:
        def pin() -> None:
            if self._cores and sys.platform == "linux":
                os.sched_setaffinity(0, self._cores)

        names = ["WEFT_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"]
        inherited = {name: value for name, value in os.environ.items() if name not in IGNORED_VARIABLES}
        environment = inherited | ENVIRONMENT | dict.fromkeys(names, str(self._threads))
        pipe = subprocess.PIPE
        # With a function to call first, starting a process is not safe among threads.
        first = pin if self._cores else None
        return subprocess.Popen(self._command, stdin=pipe, stdout=pipe, text=True, env=environment, preexec_fn=first)


@dataclasses.dataclass(frozen=True)
class Entry:
    """A contender, and its name for what it is to compute."""

    worker: Worker
    name: str

    def seconds(self, calls: int) -> float:
        return self.worker.ask(f"time {self.name} {calls}")[0]


@dataclasses.dataclass(frozen=True)
class Result:
    microseconds: float
    checksum: float
    norm: float
    workspace_bytes: float

    def agrees_with(self, other: Self, tolerance: float = TOLERANCE) -> bool:
        """Whether the outputs are equal within rounding. A NaN agrees with nothing."""
        slack = tolerance * min(self.norm, other.norm)
        return abs(self.checksum - other.checksum) <= slack and abs(self.norm - other.norm) <= slack


def calls_in_a_sample(seconds: Callable[[int], float]) -> int:
    """`seconds(calls)` times that many. Finding the count is also the warm-up."""
    calls = 1
    while (elapsed := seconds(calls)) < SAMPLE_SECONDS:
        calls *= 2
    return math.ceil(calls * SAMPLE_SECONDS / elapsed)


def race(entries: Iterable[Entry], rounds: int) -> dict[Entry, Result]:
    """Each entry's median over the rounds, in each of which the entries take turns."""
    summaries = {entry: entry.worker.ask(f"prepare {entry.name}") for entry in dict.fromkeys(entries)}
    counts = {entry: calls_in_a_sample(entry.seconds) for entry in summaries}
    samples: dict[Entry, list[float]] = {entry: [] for entry in summaries}
    for turn in range(rounds):
        for entry, calls in counts.items():
            is_long = turn > 0 and samples[entry][0] > LONG_SECONDS * 1e6
            if is_long and turn % 3 > 0:
                continue
            # The turn before left its own data in the caches.
            if not is_long:
                entry.seconds(math.ceil(calls / 4))
            samples[entry].append(entry.seconds(calls) / calls * 1e6)
            # A stall during the first count would otherwise leave every sample short.
            counts[entry] = math.ceil(SAMPLE_SECONDS * 1e6 / min(samples[entry]))
    for worker in {entry.worker for entry in summaries}:
        worker.ask("release")
    return {entry: Result(statistics.median(samples[entry]), *summary) for entry, summary in summaries.items()}
