"""A peer's side of a race, as ../serve.hpp is a C++ program's. It answers each line of its input with one of numbers.

prepare NAME      the checksum and the norm of the output, and the bytes of temporary memory (0 if unknown)
time NAME CALLS   the seconds that so many calls took
release           none; what was prepared is freed
"""

import contextlib
import dataclasses
import gc
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import inputs
from workloads import Problem

CHECKSUM_SEED = 0
CHECKED_STEPS, PUBLISHED_STEPS = 10, 3


@dataclasses.dataclass(frozen=True)
class Trial:
    """`wait` returns when the device has finished every `call`. They run inside `context`, which is not timed."""

    call: Callable[[], Any]
    output: Any
    workspace_bytes: int = 0
    context: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext
    wait: Callable[[], Any] = lambda: None

    def seconds(self, calls: int) -> float:
        call = self.call
        with self.context():
            start = time.perf_counter()
            for _ in range(calls):
                call()
            self.wait()
            return time.perf_counter() - start

    def summary(self) -> list[float]:
        parts = self.output if isinstance(self.output, list) else [self.output]
        values = np.concatenate([np.asarray(part, dtype=np.float64).ravel() for part in parts])
        checksum = values @ inputs.uniform(values.shape, CHECKSUM_SEED)
        return [float(checksum), float(np.linalg.norm(values)), self.workspace_bytes]


def first_losses(problem: Problem, step: Callable[[], Any]) -> list[float]:
    """`step` makes one update and returns the loss before it."""
    return [step().item() for _ in range(PUBLISHED_STEPS if problem.is_published else CHECKED_STEPS)]


def serve(prepare: Callable[[Problem], Trial]) -> None:
    # Whatever a library prints must not pass for an answer.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    trials: dict[str, Trial] = {}
    for request in sys.stdin:
        match request.split():
            case ["prepare", name]:
                trials[name] = prepare(Problem.parse(name))
                answer = trials[name].summary()
                # The output may be a view of a buffer, which JAX could then not reuse.
                trials[name] = dataclasses.replace(trials[name], output=None)
            case ["time", name, calls]:
                answer = [trials[name].seconds(int(calls))]
            case ["release"]:
                trials.clear()
                gc.collect()
                answer = []
            case _:
                sys.exit(f"weft: the request {request!r} is unknown.")
        print(*answer, file=answers, flush=True)
