"""The compute workloads: their sizes, their arithmetic and their targets."""

import dataclasses
import math
from typing import Self

CLASSES = 10
PATCH = 4
MEMBER_INPUTS, MEMBER_OUTPUTS = 2, 8
BATCH_FACTOR = 10
# The published models, which only a GPU trains.
HEAD_WIDTH = 64
VIT_PATCH, VIT_CHANNELS, VIT_CLASSES, VIT_EPSILON = 16, 3, 1000, 1e-6
BERT_WORDS, BERT_POSITIONS, BERT_SEGMENTS, BERT_EPSILON = 28996, 512, 2, 1e-12

PEERS = ("jax", "pytorch", "torch.compile")
# torch.compile does not trace nn.LSTM, and would unroll the steps of a solver, which PyTorch dispatches from Python.
OTHER_PEERS = {
    "lstm": ("jax", "pytorch"),
    "rk4": ("jax",),
    "eager": ("eigen",),
    "kalman": ("eigen",),
}

# How many whole arrays each memory-bound kernel must read and write.
ARRAYS_MOVED = {"bias_gelu": 3, "softmax": 2, "layer_norm": 2, "copy": 2, "column_sum": 1, "transpose": 2, "scatter": 2}


@dataclasses.dataclass(frozen=True)
class Problem:
    """What a peer is asked to compute. It is written like softmax/500x777, with the sizes of ../sizes."""

    family: str
    sizes: tuple[int, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        family, sizes = text.split("/")
        return cls(family, tuple(map(int, sizes.split("x"))))

    def __str__(self) -> str:
        return f"{self.family}/{'x'.join(map(str, self.sizes))}"

    @property
    def is_memory_bound(self) -> bool:
        return self.family in ARRAYS_MOVED

    @property
    def is_kernel(self) -> bool:
        return self.is_memory_bound or self.family == "matmul"

    @property
    def peers(self) -> tuple[str, ...]:
        """Those whose times the target is about."""
        return OTHER_PEERS.get(self.family, PEERS)

    @property
    def bytes_moved(self) -> int:
        return 4 * ARRAYS_MOVED[self.family] * math.prod(self.sizes)

    @property
    def flops(self) -> int | None:
        """Those of the matrix products, where they are most of the work.

        In a step each has two gradients, or one where an operand is data.
        """
        match self.family, self.sizes:
            case "matmul", (rows, inner, columns):
                products = rows * inner * columns
            case "mlp", (batch, features, hidden):
                products = batch * hidden * (2 * features + 3 * CLASSES)
            case "vit", (batch, tokens, width, _, depth):
                block = 12 * width + 2 * tokens
                products = batch * width * (tokens * (2 * PATCH**2 + 3 * depth * block) + 3 * CLASSES)
            case "ensemble", (members, points, first, second, observations):
                network = 2 * MEMBER_INPUTS * first + 3 * second * (first + MEMBER_OUTPUTS)
                products = members * points * (network + 2 * MEMBER_OUTPUTS * observations)
            case "lstm", (steps, batch, width):
                products = batch * width * (5 * steps * 4 * width + 3 * CLASSES)
            case _:
                return None
        return 2 * products


@dataclasses.dataclass(frozen=True)
class Workload:
    """A target is the least speedup over the fastest of the problem's peers."""

    name: str
    problem: Problem
    target: float
    # The names of its runs on two cores, and at ten times the batch.
    two_cores: str | None = None
    large_batch: str | None = None


def _sizes(
    name: str,
    problem: str,
    others: list[str],
    *,
    target: float,
    elsewhere: float = 1.0,
    two_cores: bool = False,
    large_batch: bool = False,
) -> list[Workload]:
    """A workload at its main size, and then at the others."""
    main = Problem.parse(problem)
    larger = Problem(name, (BATCH_FACTOR * main.sizes[0], *main.sizes[1:]))
    return [
        Workload(name, main, target, f"{name}/2cores" if two_cores else None, str(larger) if large_batch else None),
        *(Workload(f"{name}/{sizes}", Problem.parse(f"{main.family}/{sizes}"), elsewhere) for sizes in others),
    ]


_ROWS = ["4096x256", "500x777"]

WORKLOADS = [
    *_sizes("bias_gelu", "bias_gelu/512x768", _ROWS, target=1.3),
    *_sizes("softmax", "softmax/512x768", _ROWS, target=1.5),
    *_sizes("layer_norm", "layer_norm/512x768", _ROWS, target=1.5),
    *_sizes("matmul_64", "matmul/64x64x64", ["128x128x128", "50x77x61"], target=1.3),
    *_sizes("matmul_1024", "matmul/1024x1024x1024", ["512x768x3072", "1000x777x1111"], target=0.9, elsewhere=0.85),
    *_sizes("mlp_tiny", "mlp/32x16x64", ["64x32x32", "25x13x51"], target=8),
    *_sizes("mlp", "mlp/64x784x128", ["128x512x256", "50x777x101"], target=1.3, large_batch=True),
    *_sizes("vit", "vit/32x49x64x4x4", ["16x64x128x4x2", "13x81x57x3x2"], target=1.7, two_cores=True, large_batch=True),
    *_sizes(
        "ensemble", "ensemble/120x50x25x20x300", ["64x64x32x32x256", "77x37x19x13x211"], target=1.7, two_cores=True
    ),
    *_sizes("lstm", "lstm/200x32x64", ["77x13x51"], target=3.5),
    *_sizes("rk4", "rk4/200", ["10000", "777"], target=10, elsewhere=10),
    *_sizes("gaussian_process", "gaussian_process/256", ["201"], target=2.5),
    *_sizes("eager", "eager/6x6", ["5x7"], target=0.2, elsewhere=0.2),
    *_sizes("kalman", "kalman/6x3", ["9x5"], target=1.2),
    Workload("kalman/12x6", Problem.parse("kalman/12x6"), 1.5),
]

# A memory-bound kernel also meets its target within this factor of a scaled copy's time.
NEAR_COPY = 1.25
TWO_CORE_SPEEDUP = 1.7
LARGE_BATCH_TIME, LARGE_BATCH_WORKSPACE = 12, 10
