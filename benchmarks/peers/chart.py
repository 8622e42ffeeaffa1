"""Draws speedups as bars on a logarithmic axis, in SVG."""

import dataclasses
import math
from html import escape

WIDTH, LEFT, RIGHT, TOP, ROW, GAP = 820, 220, 740, 92, 17, 9
HELD, MISSED, INK, FAINT, GRID = "#2b6cb0", "#dd6b20", "#1a202c", "#5a6575", "#e2e8f0"


@dataclasses.dataclass(frozen=True)
class Bar:
    name: str
    speedup: float
    target: float
    holds: bool


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, size: int = 12) -> str:
    style = f'text-anchor="{anchor}" fill="{colour}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y + 4:.1f}" {style}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def _heading(machine: str) -> list[str]:
    shapes = [
        text(16, 22, "Weft's speedup over the fastest peer", size=15),
        text(16, 43, machine, colour=FAINT),
    ]
    keys = [("Target holds", HELD, 12), ("Target missed", MISSED, 12), ("Target", INK, 2)]
    for i, (words, colour, width) in enumerate(keys):
        shapes += [box(LEFT + 130 * i + 12 - width, 62, width, 12, colour), text(LEFT + 130 * i + 18, 68, words)]
    return shapes


def draw(bars: list[Bar], machine: str) -> str:
    """A name without a slash starts a group."""
    powers = [math.log2(value) for bar in bars for value in (bar.speedup, bar.target)]
    lowest, highest = math.floor(min(-1, *powers)), math.ceil(max(1, *powers))

    def x_of(ratio: float) -> float:
        return LEFT + (RIGHT - LEFT) * (math.log2(ratio) - lowest) / (highest - lowest)

    rows = []
    y = TOP - GAP - ROW // 2
    for bar in bars:
        is_main = "/" not in bar.name
        y += ROW + GAP * is_main
        start, end = sorted([x_of(1), x_of(bar.speedup)])
        rows += [
            text(LEFT - 12, y, bar.name, "end", INK if is_main else FAINT),
            box(start, y - 5.5, end - start, 11, HELD if bar.holds else MISSED),
            box(x_of(bar.target) - 1, y - 7.5, 2, 15, INK),
            text(WIDTH - 20, y, f"{bar.speedup:.2f}x", "end", INK if is_main else FAINT),
        ]

    bottom = y + ROW
    axis = []
    for ratio in (2.0**power for power in range(lowest, highest + 1)):
        axis += [
            box(x_of(ratio) - 0.5, TOP - 4, 1, bottom - TOP + 4, FAINT if ratio == 1 else GRID),
            text(x_of(ratio), bottom + 12, f"{ratio:g}x", "middle", FAINT),
        ]
    height = bottom + 32
    size = f'width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif">'
    return "\n".join([opening, box(0, 0, WIDTH, height, "white"), *_heading(machine), *axis, *rows, "</svg>\n"])
