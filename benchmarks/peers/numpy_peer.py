"""The float products in NumPy, which hands them to OpenBLAS. Usage: numpy_peer.py"""

import numpy as np

import inputs
import serve
from workloads import Problem


def prepare(problem: Problem) -> serve.Trial:
    left, right = inputs.kernel_operands(problem)
    right = right.T if problem.family == "matmul_transposed" else right
    output = left @ right
    return serve.Trial(lambda: np.matmul(left, right, out=output), output)


if __name__ == "__main__":
    serve.serve(prepare)
