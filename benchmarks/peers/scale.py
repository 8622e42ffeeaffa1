"""Times Weft's all-reduce beside the best of SMPI's MPI_Allreduce algorithms, on a cluster that SimGrid simulates."""

import argparse
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import report
import scale_chart
from scale_chart import Result

PLATFORM = Path(__file__).parents[1] / "scale" / "cluster.xml"
PICTURE = report.PAGE.with_name("scale.svg")
RANKS = [16, 32, 64, 100, 128, 256, 512]
SIZES = [4096 * 4**power for power in range(7)]
TARGET = 1.25
OVERHEAD = 5e-7

# All ranks share one process, and each holds up to four copies of the array.
MOST_BYTES_OF_ALL_RANKS = 1 << 30

# Every algorithm of SimGrid 3.32 but "automatic", which runs all the others. Of equally fast ones, the first is named.
ALGORITHMS = [
    *("rdb", "rab_rdb", "lr", "rab2", "rab", "rab1", "redbcast", "default", "ompi_ring_segmented"),
    *("smp_binomial", "smp_binomial_pipeline", "smp_rdb", "smp_rsag", "smp_rsag_lr", "smp_rsag_rab"),
    *("ompi", "mpich", "mvapich2", "mvapich2_rs", "mvapich2_two_level", "impi"),
]
# With more ranks, only these run, and whichever others have won some size so far.
MOST_RANKS_FOR_ALL_ALGORITHMS = 64
MAIN_ALGORITHMS = {"rdb", "rab_rdb", "lr"}
# These have a message from every rank to every other under way at once, which takes too long to simulate on more ranks.
ALL_PAIRS_ALGORITHMS = {"rab1", "rab2"}
MOST_RANKS_FOR_ALL_PAIRS = 128


def simulate(program: Path, ranks: int, sizes: list[int], algorithm: str | None, overhead: float) -> dict[int, float]:
    """Microseconds by size, for one of SMPI's algorithms or else for Weft. A size that failed is missing."""
    settings = {
        # Only messages and polls take time, so nothing depends on this machine.
        "simulate-computation": "no",
        "wtime": "0",
        "test": "1e-7",
        "iprobe": "1e-7",
        "grow-injected-times": "no",
        **dict.fromkeys(("os", "ois", "or"), f"0:{overhead}:0"),
        # Weft calls these two only while its transport starts, where the defaults are slow to simulate.
        **({"allreduce": algorithm} if algorithm else {"allreduce": "rdb", "allgather": "bruck"}),
    }
    command = ["smpirun", "-np", str(ranks), "-platform", str(PLATFORM), "--log=root.thres:error"]
    command += [f"--cfg=smpi/{key}:{value}" for key, value in settings.items()]
    command += [str(program.resolve()), "mpi" if algorithm else "weft", *map(str, sizes)]
    with tempfile.TemporaryDirectory() as folder:
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    lines = re.findall(r"^time (\d+) (\S+)$", run.stdout, re.MULTILINE)
    times = {int(size): float(seconds) * 1e6 for size, seconds in lines}
    if missing := [size for size in sizes if size not in times]:
        problem = f"{algorithm or 'Weft'} failed on {ranks} ranks at {scale_chart.name_of(missing[0])}"
        if not algorithm:
            sys.exit(f"weft: {problem}:\n{run.stderr[-2000:]}")
        report.progress(f"{problem}, so it is left out from there on: {run.stderr.strip()[:200]}")
    return times


def compare(program: Path, ranks: int, winners: set[str], overhead: float) -> list[Result]:
    sizes = [size for size in SIZES if size * ranks <= MOST_BYTES_OF_ALL_RANKS]
    names = [
        name
        for name in ALGORITHMS
        if (ranks <= MOST_RANKS_FOR_ALL_ALGORITHMS or name in MAIN_ALGORITHMS | winners)
        and (ranks <= MOST_RANKS_FOR_ALL_PAIRS or name not in ALL_PAIRS_ALGORITHMS)
    ]
    report.progress(f"Simulating {ranks} ranks: Weft, and {len(names)} algorithms of MPI_Allreduce")
    weft = simulate(program, ranks, sizes, None, overhead)
    peers = {name: simulate(program, ranks, sizes, name, overhead) for name in names}
    results = []
    for size in sizes:
        finished = {name: times[size] for name, times in peers.items() if size in times}
        if not finished:
            sys.exit(f"weft: no algorithm of MPI_Allreduce finished {scale_chart.name_of(size)} on {ranks} ranks.")
        best = min(finished, key=finished.__getitem__)
        results.append(Result(ranks, size, weft[size], finished[best], best))
    return results


def full_table(results: list[Result]) -> report.Table:
    columns = ["ranks", "size", "simulated_weft_us", "simulated_mpi_us", "algorithm", "ratio", "holds"]
    rows: list[list[report.Cell]] = [
        [str(r.ranks), scale_chart.name_of(r.size), r.weft, r.mpi, r.algorithm, r.ratio, r.ratio <= TARGET]
        for r in results
    ]
    return report.Table({column: column for column in columns}, rows)


def grid(results: list[Result]) -> str:
    """A row for each number of ranks, and a column for each size."""
    cells = {(r.ranks, r.size): f"{r.weft:,.0f} / {r.mpi:,.0f} = {r.ratio:.2f}" for r in results}
    rows = [["Ranks", *map(scale_chart.name_of, SIZES)], ["--:"] * (1 + len(SIZES))]
    rows += [[str(ranks), *(cells.get((ranks, size), "does not fit") for size in SIZES)] for ranks in RANKS]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def rank_counts(text: str) -> list[int]:
    if not re.fullmatch(r"\d+(,\d+)*", text) or not all(2 <= int(count) <= 512 for count in text.split(",")):
        raise argparse.ArgumentTypeError(f"takes numbers from 2 to 512 with commas between them, not '{text}'")
    return sorted({int(count) for count in text.split(",")})


def main() -> None:
    parser = report.argument_parser(__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("--ranks", type=rank_counts, default=RANKS, metavar="N,N...", help="the sizes of the cluster")
    parser.add_argument(
        "--overhead", type=float, default=OVERHEAD, metavar="SECONDS", help="what a send or a receive costs its rank"
    )
    arguments = parser.parse_args()
    if not 0 <= arguments.overhead <= 1e-5:
        parser.error(f"--overhead takes from 0 to 1e-5 seconds, not {arguments.overhead}")
    if arguments.record and (arguments.ranks != RANKS or arguments.overhead != OVERHEAD):
        parser.error("--record needs the whole suite, so leave out --ranks and --overhead")

    results: list[Result] = []
    for ranks in arguments.ranks:
        results += compare(arguments.program, ranks, {result.algorithm for result in results}, arguments.overhead)

    version = subprocess.run(["smpirun", "-version"], capture_output=True, text=True, check=True).stdout.strip()
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
    notes = [f"Simulated by {version}, not measured on a cluster. The largest simulation took {peak:.1f} GiB."]
    table = full_table(results)
    report.show([table], arguments.csv, notes)
    picture = PICTURE if arguments.record else arguments.program.with_name(PICTURE.name)
    picture.write_text(scale_chart.draw(results, version))
    report.progress(f"The plot is {picture}")
    if arguments.record:
        winners = ", ".join(f"`{name}`" for name in ALGORITHMS if name in {result.algorithm for result in results})
        score = f"Targets that hold: {sum(result.ratio <= TARGET for result in results)} of {len(results)}."
        plot = f"![Simulated times of an all-reduce, as in the table below]({PICTURE.name})"
        legend = f"Simulated microseconds: Weft / the best `MPI_Allreduce` = their ratio. The best is one of {winners}."
        report.write_section("scale", [" ".join([*notes, score]), plot, legend, grid(results)])


if __name__ == "__main__":
    main()
