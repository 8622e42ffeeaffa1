"""Checks that TensorBoard's own reader loads what train::EventWriter writes, across a resume.

It needs `pip install tensorboard` and a C++20 compiler: `c++`, or the one that CXX names.
"""

import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"

# The first start dies at step 5, after a checkpoint at step 3. The second resumes from that.
WRITER = """
#include <weft/train/event_writer.hpp>
int main(int, char** argv) {
  weft::train::EventWriter first(argv[1]);
  for (int step = 1; step <= 5; ++step) first.scalar("train/loss", step - 1, step);
  weft::train::EventWriter second(argv[1], 4);
  for (int step : {4, 300}) second.scalar("train/loss", -0.5 * step, step);
  second.histogram("weights", weft::train::Histogram::of(std::vector{0, 0, 30}), 300);
  second.image("input", {"its bytes", 2, 3}, 300);
}
"""
EXPECTED = {
    "losses": [(1, 0.0), (2, 1.0), (3, 2.0), (4, -2.0), (300, -150.0)],
    "buckets": [(1.0, 2.0), (30.0, 1.0)],
    "images": [(b"its bytes", 2, 3)],
}


def write_run(folder: Path) -> Path:
    source, program, run = folder / "writer.cpp", folder / "writer", folder / "run"
    source.write_text(WRITER)
    compiler = os.environ.get("CXX", "c++")
    subprocess.run([compiler, "-std=c++20", f"-I{INCLUDE}", source, "-o", program], check=True)
    subprocess.run([program, run], check=True)
    return run


def read_run(run: Path) -> dict[str, object]:
    # TensorBoard has no type hints, and the linters run without it.
    module = import_module("tensorboard.backend.event_processing.event_accumulator")
    events = module.EventAccumulator(str(run)).Reload()
    histogram = events.Histograms("weights")[0].histogram_value
    return {
        "losses": [(event.step, event.value) for event in events.Scalars("train/loss")],
        "buckets": [pair for pair in zip(histogram.bucket_limit, histogram.bucket, strict=True) if pair[1]],
        "images": [(event.encoded_image_string, event.height, event.width) for event in events.Images("input")],
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        found = read_run(write_run(Path(folder)))
    if found != EXPECTED:
        sys.exit(f"TensorBoard read {found}, not {EXPECTED}")
    print(f"TensorBoard read {found}")


if __name__ == "__main__":
    main()
