"""What the suites share: their options, their tables, and their sections of docs/performance.md."""

import argparse
import dataclasses
import platform
import re
import sys
from collections.abc import Sequence
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "performance.md"

# A bool says whether a target holds.
Cell = str | float | bool | None


def written(cell: Cell, exact: bool = False) -> str:
    if cell is None or isinstance(cell, str):
        return cell or ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return f"{cell:.2f}" if exact or cell < 10 else f"{cell:.1f}" if cell < 100 else f"{cell:,.0f}"


@dataclasses.dataclass(frozen=True)
class Table:
    """`columns` maps each column's name in a terminal or in CSV to its heading in the manual."""

    columns: dict[str, str]
    rows: list[list[Cell]]

    def _holds_words(self) -> list[bool]:
        return [isinstance(cell, str) for cell in self.rows[0]]

    def csv(self) -> str:
        rows = [list(self.columns), *([written(cell, exact=True) for cell in row] for row in self.rows)]
        return "\n".join(map(",".join, rows))

    def text(self) -> str:
        rows = [list(self.columns), *([written(cell) for cell in row] for row in self.rows)]
        columns = [
            [(str.ljust if words else str.rjust)(cell, max(map(len, column))) for cell in column]
            for column, words in zip(zip(*rows, strict=True), self._holds_words(), strict=True)
        ]
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def markdown(self) -> str:
        rule = "".join("---|" if words else "--:|" for words in self._holds_words())
        rows = [list(self.columns.values()), *([f"`{name}`", *map(written, cells)] for name, *cells in self.rows)]
        heading, *body = (f"| {' | '.join(row)} |" for row in rows)
        return "\n".join([heading, f"|{rule}", *body])


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"takes a whole number from 1, not '{text}'")
    return int(text)


def argument_parser(description: str | None, rounds: int | None = None) -> argparse.ArgumentParser:
    """A suite that gives its default `rounds` can be filtered too."""
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    parser.add_argument("--csv", action="store_true", help="print comma-separated values")
    parser.add_argument("--record", action="store_true", help="write the results into docs/performance.md")
    if rounds:
        parser.add_argument("--benchmark_filter", default=".", metavar="REGEX", help="only the workloads that match")
        parser.add_argument("--rounds", type=_positive, default=rounds, help=f"turns of each (default: {rounds})")
    return parser


def select(names: list[str], arguments: argparse.Namespace, recorded: list[str]) -> list[str]:
    """The names that the filter matches. To be recorded, they must include all of `recorded`."""
    pattern = arguments.benchmark_filter
    try:
        # As in Google Benchmark, a leading minus selects the others.
        selected = [
            name for name in names if bool(re.search(pattern.removeprefix("-"), name)) != pattern.startswith("-")
        ]
    except re.error as error:
        sys.exit(f"weft: --benchmark_filter is not a regular expression: {error}.")
    if not selected:
        sys.exit(f"weft: --benchmark_filter matches none of: {', '.join(names)}.")
    if arguments.record and (missing := [name for name in recorded if name not in selected]):
        sys.exit(f"weft: --record needs the whole suite on two CPU cores, and this run would leave out {missing[0]}.")
    return selected


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _score(tables: list[Table]) -> str:
    verdicts = [cell for table in tables for row in table.rows for cell in row if isinstance(cell, bool)]
    return f"Targets that hold: {sum(verdicts)} of {len(verdicts)}."


def show(tables: list[Table], csv: bool, notes: Sequence[str] = ()) -> None:
    for table in tables:
        if table.rows:
            print(table.csv() if csv else table.text(), end="\n\n", flush=True)
    progress(" ".join([*notes, _score(tables)]))


def _cpuinfo() -> dict[str, str]:
    cpuinfo = Path("/proc/cpuinfo")
    return dict(re.findall(r"^(.+?)\s*: (.*)$", cpuinfo.read_text(), re.MULTILINE)) if cpuinfo.exists() else {}


def processor_flags() -> set[str]:
    fields = _cpuinfo()
    return set(fields.get("flags", fields.get("Features", "")).split())


def processor() -> str:
    fields, flags = _cpuinfo(), processor_flags()
    if "model name" not in fields:
        return platform.processor() or platform.machine()
    details = [f"{key} {fields[key]}" for key in ("cpu family", "model") if key in fields]
    details += [name for flag, name in (("avx512f", "AVX-512"), ("avx2", "AVX2")) if flag in flags][:1]
    details += ["virtual"] if "hypervisor" in flags else []
    return f"{fields['model name']} ({', '.join(details).removeprefix('cpu ')})"


def write_section(suite: str, parts: list[str]) -> None:
    """Replaces what lies between the suite's two markers on the page with these paragraphs."""
    begin, end = f"<!-- begin {suite} -->\n", f"<!-- end {suite} -->"
    before, _, rest = PAGE.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        sys.exit(f"weft: {PAGE} lacks {begin.strip()} or {end}. Nothing was recorded.")
    PAGE.write_text(before + begin + "\n" + "\n\n".join(parts) + "\n\n" + end + after)
    progress(f"Recorded in {PAGE}")


def record(suite: str, tables: list[Table], notes: Sequence[str] = (), chart: str | None = None) -> None:
    parts = [" ".join([f"Measured on {processor()}.", *notes, _score(tables)])]
    if chart:
        picture = PAGE.with_suffix(".svg")
        picture.write_text(chart)
        parts.append(f"![A chart of the speedups in the table below]({picture.name})")
    write_section(suite, parts + [table.markdown() for table in tables])
