"""Times Weft and its peers in turns on the same cores, and checks that their outputs agree."""

import argparse
import contextlib
import dataclasses
import os
import signal
import statistics
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import chart
import report
import verdicts
from contenders import PEAK_FLOPS, Contenders
from race import Entry, Result, allowed_cores, race
from verdicts import Comparison
from workloads import WORKLOADS, WORKSPACE_LIMITS, Workload


@dataclasses.dataclass
class Suite:
    one_core: Contenders
    two_cores: Contenders
    rounds: int
    selected: set[str]
    comparisons: list[Comparison] = dataclasses.field(default_factory=list)
    scaling: list[list[report.Cell]] = dataclasses.field(default_factory=list)

    def run(self, workload: Workload) -> None:
        """One race holds all that is selected of a workload, since each part is compared with Weft on one core."""
        name, problem = workload.name, workload.problem
        ours = Entry(self.one_core.weft, name)
        ours_on_two = Entry(self.two_cores.weft, name) if workload.on_two_cores in self.selected else None
        rivals = self.one_core.rivals(problem) if name in self.selected else {}
        # A second set of peers with a published model each would not fit in memory.
        rivals_on_two = self.two_cores.rivals(problem) if ours_on_two and not problem.is_published else {}
        ceiling = self.one_core.ceiling(problem) if rivals else None
        large = Entry(self.one_core.weft, workload.large_batch) if workload.large_batch in self.selected else None
        entries = [ours, *rivals.values(), ceiling, large, ours_on_two, *rivals_on_two.values()]
        results = race(filter(None, entries), self.rounds)

        def of(field: dict[str, Entry]) -> dict[str, Result]:
            return {label: results[entry] for label, entry in field.items()}

        if rivals:
            bound = results[ceiling] if ceiling else None
            self.comparisons.append(Comparison(name, problem, workload.target, results[ours], of(rivals), bound))
            if name == "vit":
                self.scaling.append(verdicts.workspace_row(name, results[ours], results[rivals["jax"]]))
        if ours_on_two and workload.two_cores:
            on_two = results[ours_on_two]
            if rivals_on_two:
                self.comparisons.append(Comparison(f"{name}/2cores", problem, 1, on_two, of(rivals_on_two), None))
            self.scaling.append(verdicts.two_core_row(name, results[ours], on_two, workload.two_cores))
        if large:
            self.scaling += verdicts.large_batch_rows(name, results[ours], results[large])

    def compare_precisions(self) -> None:
        wide = {(each.problem.family, each.problem.sizes): each.weft for each in self.comparisons}
        for each in self.comparisons:
            twin = each.problem.family.removesuffix("_bfloat16"), each.problem.sizes
            if each.problem.is_bfloat16 and twin in wide:
                self.scaling.append(verdicts.precision_row(each.name, each.weft, wide[twin]))

    def measure_workspace(self, name: str) -> None:
        *_, workspace_bytes = self.one_core.weft.ask(f"prepare {name}")
        self.one_core.weft.ask("release")
        self.scaling.append(verdicts.limit_row(name, workspace_bytes))

    def notes(self) -> list[str]:
        packages = {"JAX": "jax", "PyTorch": "torch", "ONNX Runtime": "onnxruntime", "NumPy": "numpy"}
        versions = ", ".join(f"{name} {metadata.version(package)}" for name, package in packages.items())
        peaks = [
            PEAK_FLOPS / comparison.ceiling.microseconds / 1e3
            for comparison in self.comparisons
            if comparison.ceiling and not comparison.problem.is_memory_bound and not comparison.problem.is_row
        ]
        peak = [f"One core peaks at {statistics.median(peaks):.0f} GFLOP/s."] if peaks else []
        return [f"The peers are {versions}.", *peak]


def runnable(program: Path) -> list[str]:
    """The names of what this program can compare on this machine."""
    listing = subprocess.run([program, "--benchmark_list_tests"], stdout=subprocess.PIPE, text=True, check=False)
    if listing.returncode != 0:
        sys.exit(f"weft: {program} could not list its workloads.")
    built = {line.partition("/min_time")[0] for line in listing.stdout.splitlines()}
    has_two_cores = len(allowed_cores()) > 1
    names = []
    for workload in (workload for workload in WORKLOADS if workload.name in built):
        names += [workload.name, workload.on_two_cores if has_two_cores else None]
        names += [workload.large_batch] if workload.large_batch in built else []
    return list(dict.fromkeys(filter(None, [*names, *(built & WORKSPACE_LIMITS.keys())])))


def parts(workload: Workload) -> set[str]:
    return set(filter(None, [workload.name, workload.on_two_cores, workload.large_batch]))


def parse_arguments() -> argparse.Namespace:
    parser = report.argument_parser(__doc__, rounds=15)
    parser.add_argument("program", type=Path, help="Weft's benchmark program, with weft_eigen_peer beside it")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    program = arguments.program.absolute()
    everything = [name for workload in WORKLOADS for name in sorted(parts(workload))] + list(WORKSPACE_LIMITS)
    selected = report.select(runnable(program), arguments, recorded=everything)
    # Otherwise torch.compile starts a pool of compilers, which is still loading while the others are timed.
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"

    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with (
        contextlib.closing(Contenders.on(program, 1)) as one_core,
        contextlib.closing(Contenders.on(program, 2)) as two_cores,
    ):
        suite = Suite(one_core, two_cores, arguments.rounds, set(selected))
        for workload in WORKLOADS:
            if parts(workload) & suite.selected:
                report.progress(f"Timing {workload.name}")
                suite.run(workload)
        suite.compare_precisions()
        for name in filter(suite.selected.__contains__, WORKSPACE_LIMITS):
            suite.measure_workspace(name)

    tables = [verdicts.speed_table(suite.comparisons), verdicts.scaling_table(suite.scaling)]
    report.show(tables, arguments.csv, suite.notes())
    if errors := [error for comparison in suite.comparisons for error in comparison.disagreements()]:
        sys.exit("\n".join(errors))
    if suite.comparisons:
        report.progress("All outputs agree.")
    if arguments.record:
        bars = [
            chart.Bar(each.name, each.speedup, each.target, each.holds)
            for each in suite.comparisons
            if each.is_measured
        ]
        report.record("compute", tables, suite.notes(), chart.draw(bars, report.processor()))


if __name__ == "__main__":
    main()
