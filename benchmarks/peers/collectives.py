"""Times Weft's collectives beside MPI's own and Gloo's, on the same two cores. Each checks its own sums."""

import subprocess
import sys
import tempfile
from pathlib import Path

import report

HERE = Path(__file__).parent
START_RANKS = HERE.parents[1] / "cmake" / "start_ranks.sh"
OURS = ["threads", "mpi"]
PEERS = ["raw_mpi", "gloo"]
# The least speedup over the faster peer, for each of OURS.
TARGETS = {
    "all_reduce_4B": (0.5, 0.3),
    "all_reduce_1MiB": (2, 0.9),
    "all_reduce_64MiB": (2.5, 0.9),
    "all_reduce_tree": (3, 1.5),
}
COLUMNS = {
    "workload": "Workload",
    "threads_us": "`Threads`, µs",
    "mpi_us": "`Mpi`",
    "raw_mpi_us": "MPI's own",
    "gloo_us": "Gloo",
    "threads_speedup": "`Threads` speedup",
    "mpi_speedup": "`Mpi` speedup",
    "threads_target": "`Threads` target",
    "mpi_target": "`Mpi` target",
    "threads_holds": "`Threads` holds",
    "mpi_holds": "`Mpi` holds",
}


def run(label: str, command: list[str | Path]) -> dict[str, float]:
    """Starts two ranks of `command`, and reads the lines of workload/transport,microseconds that it prints."""
    report.progress(f"Timing {label}")
    job = subprocess.run([START_RANKS, "2", *command], stdout=subprocess.PIPE, text=True, check=False)
    if job.returncode != 0:
        sys.exit(f"weft: timing {label} failed with status {job.returncode}.")
    rows = (line.split(",") for line in job.stdout.splitlines() if line.startswith("all_reduce"))
    return {name: float(microseconds) for name, microseconds in rows}


def row(name: str, times: dict[str, float]) -> list[report.Cell]:
    best = min(times[f"{name}/{peer}"] for peer in PEERS)
    speedups = [best / times[f"{name}/{own}"] for own in OURS]
    holds = [speedup >= target for speedup, target in zip(speedups, TARGETS[name], strict=True)]
    return [name, *(times[f"{name}/{label}"] for label in OURS + PEERS), *speedups, *TARGETS[name], *holds]


def main() -> None:
    parser = report.argument_parser(__doc__)
    parser.add_argument("program", type=Path, help="Weft's program of collective workloads")
    arguments = parser.parse_args()

    times = run("weft and MPI", [arguments.program, "--csv"])
    with tempfile.TemporaryDirectory() as folder:
        times |= run("Gloo", [sys.executable, HERE / "gloo_peer.py", folder])

    tables = [report.Table(COLUMNS, [row(name, times) for name in TARGETS])]
    report.show(tables, arguments.csv)
    if arguments.record:
        report.record("collectives", tables)


if __name__ == "__main__":
    main()
