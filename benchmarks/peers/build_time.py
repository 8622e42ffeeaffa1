"""Builds each program of ../build_time, and compares the compiler's CPU time and peak memory with their limits."""

import dataclasses
import json
import math
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import report

BENCHMARKS = Path(__file__).resolve().parents[1]
COLUMNS = {
    "program": "Program",
    "cpu_seconds": "CPU seconds",
    "peak_mib": "Peak MiB",
    "ratio": "Ratio",
    "limit": "Limit",
    "holds": "Holds",
}


@dataclasses.dataclass(frozen=True)
class Program:
    source: str
    options: tuple[str, ...] = ()
    baseline: str | None = None
    factor: float = math.inf  # The program's time may be this multiple of its baseline's.
    mebibytes: float = math.inf


PROGRAMS = {
    "eigen_expression": Program("eigen_expression.cpp"),
    "expression": Program("expression.cpp", baseline="eigen_expression", factor=1.3),
    "mlp": Program("mlp.cpp", baseline="eigen_expression", factor=3),
    "vit/2": Program("vit.cpp", ("-DBLOCKS=2",)),
    "vit/48": Program("vit.cpp", ("-DBLOCKS=48",), baseline="vit/2", factor=1.2, mebibytes=2048),
    "loop/10": Program("loop.cpp", ("-DSTEPS=10",)),
    "loop/10000": Program("loop.cpp", ("-DSTEPS=10000",), baseline="loop/10", factor=1.2),
}


@dataclasses.dataclass(frozen=True)
class Cost:
    seconds: float
    mebibytes: float


def compiler_command(build: Path) -> list[str]:
    """How CMake compiles a benchmark, less the files and the options that users lack. It names no compiler cache."""
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if Path(entry["file"]).resolve() == BENCHMARKS / "mlp.cpp":
            words = shlex.split(entry["command"])
            return [word for word in words[: words.index("-o")] if not word.startswith(("-W", "--param"))]
    sys.exit(f"weft: {build} is not a build of the benchmarks.")


def build_and_run(name: str, compiler: list[str]) -> Cost:
    report.progress(f"Building {name}")
    program = PROGRAMS[name]
    with tempfile.TemporaryDirectory() as folder:
        output = str(Path(folder, "program"))
        command = [
            *compiler,
            *program.options,
            str(BENCHMARKS / "build_time" / program.source),
            "-pthread",
            "-o",
            output,
        ]
        process = os.posix_spawnp(command[0], command, os.environ | {"CCACHE_DISABLE": "1"})
        _, status, usage = os.wait4(process, 0)
        if status != 0:
            sys.exit(f"weft: {name} did not build.")
        if subprocess.run([output], stdout=subprocess.DEVNULL, check=False).returncode != 0:
            sys.exit(f"weft: {name} was built, but failed when it ran.")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10))


def row(name: str, costs: dict[str, Cost]) -> list[report.Cell]:
    program, cost = PROGRAMS[name], costs[name]
    limits: dict[str, bool] = {}
    ratio = None
    if program.baseline:
        ratio = cost.seconds / costs[program.baseline].seconds
        limits[f"{program.factor} times {program.baseline}"] = ratio <= program.factor
    if program.mebibytes < math.inf:
        limits[f"{program.mebibytes} MiB"] = cost.mebibytes <= program.mebibytes
    return [name, cost.seconds, cost.mebibytes, ratio, "; ".join(limits), all(limits.values()) if limits else None]


def main() -> None:
    parser = report.argument_parser(__doc__, rounds=1)
    parser.add_argument("build", type=Path, help="the folder in which CMake has configured the benchmarks")
    arguments = parser.parse_args()
    selected = report.select(list(PROGRAMS), arguments, recorded=list(PROGRAMS))
    names = [name for name in PROGRAMS if any(name in (each, PROGRAMS[each].baseline) for each in selected)]

    compiler = compiler_command(arguments.build)
    rounds = [{name: build_and_run(name, compiler) for name in names} for _ in range(arguments.rounds)]
    costs = {
        name: Cost(
            statistics.median(each[name].seconds for each in rounds), max(each[name].mebibytes for each in rounds)
        )
        for name in names
    }

    version = subprocess.check_output([compiler[0], "--version"], text=True).splitlines()[0]
    tables, notes = [report.Table(COLUMNS, [row(name, costs) for name in names])], [f"The compiler is {version}."]
    report.show(tables, arguments.csv, notes)
    if arguments.record:
        report.record("build", tables, notes)


if __name__ == "__main__":
    main()
