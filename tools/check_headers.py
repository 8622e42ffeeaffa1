"""Checks that each header compiles alone.

usage: check_headers.py INCLUDE_FOLDER CLANG [FLAG ...]

A header is compiled after a precompiled one, but only after one that it includes anyway. So it sees no declaration that
it would not see alone, and most take a fraction of a second.
"""

import functools
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# The largest first.
BASES = ["weft/strategy/strategy.hpp", "weft/tensor/tensor.hpp", "weft/core/element.hpp"]
ONLY_FOR_NVCC = ["weft/thrust.hpp"]


@functools.cache
def included_by(folder: Path, header: str) -> frozenset[str]:
    """Weft's headers that `header` includes, directly or not."""
    direct = re.findall(r'^#include "(weft/.+)"', (folder / header).read_text(), re.MULTILINE)
    return frozenset(direct).union(*(included_by(folder, other) for other in direct))


def main() -> None:
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    folder = Path(sys.argv[1])
    compiler = [*sys.argv[2:], f"-I{folder}"]
    headers = sorted({str(path.relative_to(folder)) for path in folder.rglob("*.hpp")} - set(ONLY_FOR_NVCC))

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:

        def precompile(base: str) -> Path:
            source = Path(scratch) / Path(base).name
            source.write_text(f"#include <{base}>\n")
            subprocess.run(
                [*compiler, "-fpch-instantiate-templates", "-xc++-header", source, "-o", f"{source}.pch"], check=True
            )
            return source.with_suffix(".hpp.pch")

        def compiles(header: str) -> bool:
            base = next((base for base in BASES if base in included_by(folder, header)), None)
            command = [*compiler, *(["-include-pch", str(precompiled[base])] if base else []), "-fsyntax-only"]
            return subprocess.run([*command, "-xc++", "-"], input=f"#include <{header}>\n", text=True).returncode == 0

        precompiled = dict(zip(BASES, pool.map(precompile, BASES), strict=True))
        failed = [header for header, passed in zip(headers, pool.map(compiles, headers), strict=True) if not passed]

    if failed:
        sys.exit(f"weft: these do not compile alone: {' '.join(failed)}")
    print(f"{len(headers)} headers compile alone")


if __name__ == "__main__":
    main()
