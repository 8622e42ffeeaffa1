"""Times Weft's input pipeline beside tf.data and PyTorch's DataLoader, in turns, and measures its memory."""

import os
import statistics
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import loaders
import report

TARGET = 1.3
MORE_DATA, MOST_GROWTH = 10, 1.1
SPEED_COLUMNS = {
    "loader": "Loader",
    "rate": "Images/s",
    "speedup": "Weft's speedup",
    "target": "Target",
    "holds": "Holds",
}
MEMORY_COLUMNS = {
    "images": "Images",
    "peak": "Peak memory, MiB",
    "growth": "Growth",
    "limit": "Limit",
    "holds": "Holds",
}


def numbers_from(*command: str | Path) -> list[float]:
    # A child's peak memory starts at that of its parent, so a shell stands between.
    wrapped = ["sh", "-c", '"$@"; exit', "sh", *map(str, command)]
    result = subprocess.run(wrapped, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr}weft: {command[0]} ended with status {result.returncode}.")
    return [float(word) for word in result.stdout.split()]


def speed_table(program: Path, folder: Path, rounds: int) -> report.Table:
    """Each peer is compared with Weft on the files that it reads."""
    commands: dict[str, list[str | Path]] = {
        "Weft on TFRecords": [program, folder / "train-*"],
        "Weft on folders": [program, folder / "classes"],
        **{peer: [sys.executable, loaders.__file__, peer, folder] for peer in loaders.PEERS},
    }
    samples: dict[str, list[float]] = {name: [] for name in commands}
    for turn in range(rounds):
        report.progress(f"Turn {turn + 1} of {rounds}")
        for name, command in commands.items():
            samples[name].append(numbers_from(*command)[0])
    rates = {name: statistics.median(own) for name, own in samples.items()}
    rows: list[list[report.Cell]] = [
        [name, rates[name], None, None, None] for name in rates if name not in loaders.PEERS
    ]
    for peer in loaders.PEERS:
        speedup = rates["Weft on TFRecords" if peer.startswith("tf.data") else "Weft on folders"] / rates[peer]
        rows.append([peer, rates[peer], speedup, TARGET, speedup >= TARGET])
    return report.Table(SPEED_COLUMNS, rows)


def memory_table(program: Path, folder: Path) -> report.Table:
    """The larger set is links to the same shards."""
    with tempfile.TemporaryDirectory() as links:
        for copy in range(MORE_DATA):
            for shard in folder.glob("train-*"):
                (Path(links) / f"{shard.name}-{copy}").symlink_to(shard.resolve())
        small, large = (numbers_from(program, place / "train-*")[1] for place in (folder, Path(links)))
    count, growth = loaders.SHARDS * loaders.IMAGES_IN_A_SHARD, large / small
    rows: list[list[report.Cell]] = [
        [str(count), small, None, None, None],
        [str(MORE_DATA * count), large, growth, MOST_GROWTH, growth <= MOST_GROWTH],
    ]
    return report.Table(MEMORY_COLUMNS, rows)


def main() -> None:
    parser = report.argument_parser(__doc__)
    parser.add_argument("program", type=Path, help="Weft's side")
    parser.add_argument("folder", type=Path, help="where to keep the images")
    given = parser.parse_args()
    if not given.folder.exists():
        report.progress(f"Writing the images in {given.folder}")
        with tempfile.TemporaryDirectory(dir=given.folder.parent) as partial:
            numbers_from(sys.executable, loaders.__file__, "write", Path(partial) / "images")
            (Path(partial) / "images").rename(given.folder)

    tables = [speed_table(given.program, given.folder, rounds=5), memory_table(given.program, given.folder)]
    size = statistics.mean(path.stat().st_size for path in given.folder.glob("classes/*/*"))
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in ("tensorflow-cpu", "torchvision", "pillow"))
    notes = [f"All have {len(os.sched_getaffinity(0))} cores, and an image has {size / 1000:.0f} kB on average."]
    notes.append(f"The peers are {versions}.")
    report.show(tables, given.csv, notes)
    if given.record:
        report.record("input", tables, notes)


if __name__ == "__main__":
    main()
