"""Times greedy decoding with SmolLM2-135M in Weft and in llama.cpp, in turns on the same cores."""

import contextlib
import sys
from importlib import metadata
from pathlib import Path

import report
from race import Entry, Worker, allowed_cores, race

TARGET = 1.1
# Of the logits' norm. llama.cpp keeps its keys and values in half, and rounds its activations as it does its weights.
TOLERANCES = {"float": 2e-3, "bfloat16": 2e-2, "int8": 1e-1}
WORKLOADS = [f"{kind}/{size}" for kind in TOLERANCES for size in ("128", "333", "128/2cores")]
COLUMNS = {
    "workload": "Weights / tokens",
    "weft": "Weft, tokens/s",
    "llama.cpp": "llama.cpp, tokens/s",
    "speedup": "Speedup",
    "target": "Target",
    "holds": "Holds",
}


def compare(name: str, program: Path, model: Path, converted: Path, rounds: int) -> list[report.Cell]:
    """llama.cpp runs with its fused attention and without, and the faster counts."""
    problem = name.removesuffix("/2cores")
    kind, tokens = problem.split("/")
    cores = allowed_cores()[-1 if problem == name else -2 :]
    peer: list[str | Path] = [sys.executable, Path(__file__).with_name("llama_peer.py"), model, converted]
    workers = [Worker("weft", [program, model], cores)]
    workers += [Worker("llama.cpp", [*peer, attention], cores) for attention in ("flash", "plain")]
    with contextlib.ExitStack() as stack:
        entries = [Entry(stack.enter_context(contextlib.closing(worker)), problem) for worker in workers]
        ours, *theirs = race(entries, rounds).values()
    if not all(ours.agrees_with(other, TOLERANCES[kind]) for other in theirs):
        sys.exit(f"weft: the logits of {name} differ from llama.cpp's: {ours} and {theirs}.")
    times = ours.microseconds, min(other.microseconds for other in theirs)
    speedup, target = times[1] / times[0], TARGET if problem == name else 1.0
    return [name, *(int(tokens) * 1e6 / time for time in times), speedup, target, speedup >= target]


def main() -> None:
    parser = report.argument_parser(__doc__, rounds=15)
    parser.add_argument("program", type=Path, help="Weft's side")
    parser.add_argument("model", type=Path, help="the folder of the published model")
    parser.add_argument("converted", type=Path, help="where to keep llama.cpp's files")
    given = parser.parse_args()

    runnable = [name for name in WORKLOADS if len(allowed_cores()) > 1 or not name.endswith("/2cores")]
    rows = []
    for name in report.select(runnable, given, recorded=WORKLOADS):
        report.progress(f"Timing {name}")
        rows.append(compare(name, given.program, given.model, given.converted, given.rounds))
    tables = [report.Table(COLUMNS, rows)]
    notes = [f"The peer is the llama.cpp of llama-cpp-python {metadata.version('llama-cpp-python')}."]
    report.show(tables, given.csv, notes)
    if given.record:
        report.record("decoding", tables, notes)


if __name__ == "__main__":
    main()
