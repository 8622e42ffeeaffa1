"""Times Weft and its peers in turns on one GPU, for `./dev gpu-check`, and checks that their outputs agree.

Each workload's results are appended to the files as soon as they are known. A contender that fails, or takes too long,
loses only its own figure.
"""

import argparse
import contextlib
import csv
import dataclasses
import functools
import importlib.util
import math
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import report
from contenders import HERE, SCRIPTS
from gpu_workloads import BANDWIDTH_SHARE, GPU_WORKLOADS, GpuWorkload
from race import SAMPLE_SECONDS, Entry, Result, Worker, WorkerError, WorkerTimeoutError, calls_in_a_sample
from workloads import Problem

ROUNDS = 5
# However long a call takes, a sample has this many, so that the host can run ahead.
FEWEST_CALLS = 5
# The most seconds for one request on a GPU, and for freeing a workload, which may come after the deadline.
PATIENCE, RELEASE_PATIENCE = 120, 10
PACKAGES = {"jax": "jax", "pytorch": "torch", "torch.compile": "torch"}
COLUMNS = ["stage", "workload", "contender", "microseconds", "speedup", "share_of_copy", "target", "holds"]


@dataclasses.dataclass(frozen=True)
class Files:
    """Where a stage's results go."""

    folder: Path
    stage: str

    def _append(self, name: str, row: list[str]) -> None:
        with (self.folder / name).open("a", newline="") as file:
            csv.writer(file, lineterminator="\n").writerow(row)

    def record(self, name: str, result: str) -> None:
        self._append("results.csv", [self.stage, name, result, ""])

    def check(self, workload: GpuWorkload, subject: str, result: str, reason: object = None) -> None:
        self.record(f"{workload.label}/{subject}", result)
        if reason:
            report.progress(f"{workload.label}: {reason}")
            print(f"{workload.label}: {result}: {reason}", flush=True)

    def timing(self, workload: GpuWorkload, contender: str, *cells: report.Cell) -> None:
        if not (self.folder / "timings.csv").exists():
            self._append("timings.csv", COLUMNS)
        row = [self.stage, workload.label, contender, *(report.written(cell, exact=True) for cell in cells)]
        self._append("timings.csv", row)
        figures = (f"{column}={cell}" for column, cell in zip(COLUMNS[3:], row[3:], strict=True) if cell)
        print(f"{workload.label:<28}{contender:<15}", *figures, flush=True)


@dataclasses.dataclass
class Race:
    """One workload's contenders. Each is dropped at its first error."""

    workload: GpuWorkload
    entries: dict[str, Entry]
    files: Files
    deadline: float
    patience: float

    def _ask(self, entry: Entry, request: str) -> list[float]:
        return entry.worker.ask(request, min(self.patience, self.deadline - time.monotonic()))

    def _seconds(self, entry: Entry, calls: int) -> float:
        return self._ask(entry, f"time {entry.name} {calls}")[0]

    @contextlib.contextmanager
    def _or_drop(self, label: str) -> Iterator[None]:
        try:
            yield
        except WorkerError as error:
            worker = self.entries[label].worker
            self.entries = {other: entry for other, entry in self.entries.items() if entry.worker is not worker}
            result = "TIMED OUT" if isinstance(error, WorkerTimeoutError) else "FAILED"
            self.files.check(self.workload, label, result, error)

    def _remaining(self) -> Iterator[tuple[str, Entry]]:
        return ((label, entry) for label, entry in self.entries.items() if label in self.entries)

    def run(self, rounds: int, fewest_calls: int) -> dict[str, Result]:
        """Each contender is timed as soon as it is ready, so that it has a figure even if the next one hangs."""
        summaries: dict[str, list[float]] = {}
        counts: dict[str, int] = {}
        samples: dict[str, list[float]] = {label: [] for label in self.entries}
        for _ in range(rounds):
            for label, entry in self._remaining():
                if time.monotonic() > self.deadline and samples[label]:
                    continue
                with self._or_drop(label):
                    if label not in summaries:
                        summaries[label] = self._ask(entry, f"prepare {entry.name}")
                        counts[label] = max(calls_in_a_sample(functools.partial(self._seconds, entry)), fewest_calls)
                    samples[label].append(self._seconds(entry, counts[label]) / counts[label] * 1e6)
                    counts[label] = max(math.ceil(SAMPLE_SECONDS * 1e6 / min(samples[label])), fewest_calls)
        for label, entry in self._remaining():
            with self._or_drop(label):
                entry.worker.ask("release", RELEASE_PATIENCE)
        return {label: Result(statistics.median(times), *summaries[label]) for label, times in samples.items() if times}


def check_outputs(workload: GpuWorkload, results: dict[str, Result], reference: str, files: Files) -> None:
    """Compares each peer's output with that of `reference`."""
    if not (ours := results.get(reference)):
        return
    for label, theirs in results.items():
        if label in (reference, "copy"):
            continue
        subject = f"{reference} agrees with {label}"
        if ours.agrees_with(theirs, workload.tolerance):
            files.check(workload, subject, "passed")
        else:
            reason = (
                f"the output of {reference} differs from that of {label}: checksum {ours.checksum:.7g} against "
                f"{theirs.checksum:.7g}, norm {ours.norm:.7g} against {theirs.norm:.7g}."
            )
            files.check(workload, subject, "FAILED", reason)


def write_timings(workload: GpuWorkload, results: dict[str, Result], files: Files) -> None:
    """A kernel's target is on Weft's line, and a step's on each peer's."""
    problem, weft, copy = workload.problem, results.get("weft"), results.get("copy")
    for label, result in results.items():
        speedup = result.microseconds / weft.microseconds if weft and label in SCRIPTS else None
        share = None
        if copy and label != "copy":
            work = problem.bytes_moved / Problem("copy", problem.sizes).bytes_moved
            share = work * copy.microseconds / result.microseconds
        figure, target = (share, BANDWIDTH_SHARE) if label == "weft" else (speedup, workload.target)
        verdict = (target, figure >= target) if figure and target else (None, None)
        files.timing(workload, label, result.microseconds, speedup, share, *verdict)


class Suite:
    """With an `interpreter` this is a rehearsal: Weft runs on that, the peers run on the CPU, and no time is kept."""

    def __init__(self, programs: Path, interpreter: Path | None, seconds: float) -> None:
        self._programs = programs
        self._interpreter = interpreter
        self._deadline = time.monotonic() + seconds
        self._patience = seconds if interpreter else PATIENCE
        self._workers: list[Worker] = []

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _worker(self, label: str, command: list[str | Path]) -> Worker:
        self._workers.append(worker := Worker(label, command, None))
        return worker

    def _peer(self, label: str) -> Worker:
        script = [HERE / "torch_peer.py", "trace"] if self._interpreter and label == "torch.compile" else SCRIPTS[label]
        return self._worker(label, [sys.executable, *script, "cpu" if self._interpreter else "cuda"])

    def _weft(self, workload: GpuWorkload) -> list[str | Path]:
        """Weft's program, or nothing if it was not built."""
        program = self._programs / f"weft_gpu_{workload.program}"
        preload = ["env", f"LD_PRELOAD={self._interpreter}"] if self._interpreter else []
        return [*preload, program] if program.exists() else []

    def _problem(self, workload: GpuWorkload) -> str:
        return str(workload.rehearsed if self._interpreter else workload.problem)

    def warm(self, peer: str) -> None:
        """Has `peer` compile its workloads, so that it later finds them in its cache."""

        def prepare(workloads: list[GpuWorkload]) -> None:
            with contextlib.closing(self._peer(peer)) as worker:
                try:
                    for workload in workloads:
                        for request in (f"prepare {self._problem(workload)}", "release"):
                            worker.ask(request, self._deadline - time.monotonic())
                except WorkerError as error:
                    report.progress(f"While filling its cache: {error}")

        if peer == "jax":
            # XLA chooses its products by timing them, so it has the GPU to itself. The other workloads compile quickly.
            prepare([workload for workload in GPU_WORKLOADS if workload.problem.family.startswith("mixed_")])
            return
        programs = dict.fromkeys(workload.program for workload in GPU_WORKLOADS)
        with ThreadPoolExecutor(len(programs)) as pool:
            list(pool.map(prepare, ([each for each in GPU_WORKLOADS if each.program == name] for name in programs)))

    def run(self, labels: list[str], files: Files) -> None:
        peers = {label: self._peer(label) for label in labels if importlib.util.find_spec(PACKAGES[label])}
        for label in (label for label in labels if label not in peers):
            files.record(f"{label} is not installed", "FAILED")
            print(f"{sys.executable} has no {PACKAGES[label]}, so nothing is compared with {label}.", flush=True)
        for workload in GPU_WORKLOADS:
            if time.monotonic() > self._deadline:
                files.check(workload, "weft", "TIMED OUT", "no time was left.")
                continue
            rivals = {label: Entry(worker, self._problem(workload)) for label, worker in peers.items()}
            if not (command := self._weft(workload)):
                files.check(workload, "weft", "not run", "its program was not built.")
            elif self._interpreter and workload.rehearsed != workload.problem:
                self._rehearse_without_weft(workload, command, rivals, files)
            else:
                with contextlib.closing(self._worker("weft", [*command, "--serve"])) as weft:
                    self._compare(workload, weft, rivals, files)

    def _compare(self, workload: GpuWorkload, weft: Worker, rivals: dict[str, Entry], files: Files) -> None:
        ours = {"weft": Entry(weft, workload.name)}
        if workload.problem.is_kernel:
            ours["copy"] = Entry(weft, "copy")
        race = Race(workload, ours | rivals, files, self._deadline, self._patience)
        results = race.run(1, 1) if self._interpreter else race.run(ROUNDS, FEWEST_CALLS)
        check_outputs(workload, results, "weft", files)
        if self._interpreter:
            files.check(workload, "timing", "not run")
        else:
            write_timings(workload, results, files)

    def _rehearse_without_weft(
        self, workload: GpuWorkload, command: list[str | Path], rivals: dict[str, Entry], files: Files
    ) -> None:
        """Weft's program must start and know the workload, and the peers must agree with JAX at a small size."""
        listing = subprocess.run([*command, "--benchmark_list_tests"], stdout=subprocess.PIPE, text=True, check=False)
        if any(line.startswith(f"{workload.name}/") for line in listing.stdout.splitlines()):
            files.check(workload, "weft", "not run")
        else:
            files.check(workload, "weft", "FAILED", "its program does not list it.")
        entries = {"jax": Entry(self._reference, self._problem(workload))} | rivals
        results = Race(workload, entries, files, self._deadline, self._patience).run(1, 1)
        check_outputs(dataclasses.replace(workload, problem=workload.rehearsed), results, "jax", files)

    @functools.cached_property
    def _reference(self) -> Worker:
        return self._peer("jax")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("programs", type=Path, help="the folder of Weft's programs")
    parser.add_argument("peers", nargs="+", choices=SCRIPTS)
    parser.add_argument("--seconds", type=float, required=True, help="how long all of this may take")
    parser.add_argument("--interpreter", type=Path, help="rehearse on this library, in place of a GPU")
    parser.add_argument("--stage", default="bench", help="the first column of each result")
    task = parser.add_mutually_exclusive_group(required=True)
    task.add_argument("--out", type=Path, help="the folder of results.csv and timings.csv")
    task.add_argument("--warm", action="store_true", help="only fill the first peer's cache of compiled code")
    arguments = parser.parse_args()

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with contextlib.closing(Suite(arguments.programs, arguments.interpreter, arguments.seconds)) as suite:
        if arguments.warm:
            suite.warm(arguments.peers[0])
        else:
            suite.run(arguments.peers, Files(arguments.out, arguments.stage))


if __name__ == "__main__":
    main()
