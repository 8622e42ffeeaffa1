"""Draws the simulated time of an all-reduce against the number of ranks, on logarithmic axes, in SVG."""

import dataclasses
import math

from chart import FAINT, GRID, HELD, MISSED, box, text

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 820, 520, 90, 730, 92, 470


@dataclasses.dataclass(frozen=True)
class Result:
    """The times are in microseconds. `mpi` is that of `algorithm`, the fastest."""

    ranks: int
    size: int
    weft: float
    mpi: float
    algorithm: str

    @property
    def ratio(self) -> float:
        return self.weft / self.mpi


def name_of(size: int) -> str:
    return f"{size >> 20} MiB" if size >= 1 << 20 else f"{size >> 10} KiB"


def _line(points: list[tuple[float, float]], colour: str, dashes: str) -> list[str]:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    style = f'fill="none" stroke="{colour}" stroke-width="2" stroke-dasharray="{dashes}"'
    dots = [f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3" fill="{colour}"/>' for x, y in points]
    return [f'<polyline points="{path}" {style}/>', *dots]


def draw(results: list[Result], simulator: str) -> str:
    counts = sorted({result.ranks for result in results})
    powers = [math.log10(time) for result in results for time in (result.weft, result.mpi)]
    lowest, highest = math.floor(min(powers)), math.floor(max(powers)) + 1

    def x_of(ranks: int) -> float:
        return LEFT + (RIGHT - LEFT) * math.log2(ranks / counts[0]) / max(1, math.log2(counts[-1] / counts[0]))

    def y_of(microseconds: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(microseconds) - lowest) / (highest - lowest)

    shapes = [
        box(0, 0, WIDTH, HEIGHT, "white"),
        text(16, 22, "SIMULATED time of a float32 all-reduce", size=15),
        text(16, 43, f"{simulator}, one rank on each host. No real cluster was measured.", colour=FAINT),
        *_line([(LEFT, 68), (LEFT + 30, 68)], HELD, "none"),
        text(LEFT + 40, 68, "Weft, with mismatch checks"),
        *_line([(LEFT + 250, 68), (LEFT + 280, 68)], MISSED, "5 4"),
        text(LEFT + 290, 68, "MPI_Allreduce, with its best algorithm for each point"),
        text((LEFT + RIGHT) / 2, BOTTOM + 36, "Ranks", "middle", FAINT),
    ]
    for time in (10**power for power in range(lowest, highest + 1)):
        shapes += [box(LEFT, y_of(time), RIGHT - LEFT, 1, GRID), text(LEFT - 10, y_of(time), f"{time:,} µs", "end")]
    for ranks in counts:
        shapes += [box(x_of(ranks), TOP, 1, BOTTOM - TOP, GRID), text(x_of(ranks), BOTTOM + 16, str(ranks), "middle")]
    for size in sorted({result.size for result in results}):
        series = [result for result in results if result.size == size]
        shapes += _line([(x_of(result.ranks), y_of(result.mpi)) for result in series], MISSED, "5 4")
        shapes += _line([(x_of(result.ranks), y_of(result.weft)) for result in series], HELD, "none")
        shapes.append(text(x_of(series[-1].ranks) + 10, y_of(series[-1].weft), name_of(size)))
    frame = f'width="{WIDTH}" height="{HEIGHT}" viewBox="0 0 {WIDTH} {HEIGHT}"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {frame} font-family="sans-serif">', *shapes, "</svg>\n"]
    )
