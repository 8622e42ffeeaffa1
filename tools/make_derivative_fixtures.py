"""Writes tests/tensor/data/derivatives.safetensors: what JAX gives for each function and its first two derivatives.

usage: python make_derivative_fixtures.py, with jax and safetensors installed

Each case is a function of one vector `x`, whose results are joined into one vector `y`. For a direction `v` and weights
`w`, the file has the `tangent` of `y` along `v`, the `gradient` of `w . y`, and the `curvature`, which is the tangent
of that gradient along `v`. tests/tensor/stored_cases_test.cpp has the same functions.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import jax.scipy as jsp
import numpy as np
from safetensors.numpy import save_file
from scipy import special

jax.config.update("jax_enable_x64", True)

FILE = Path(__file__).parent.parent / "tests/tensor/data/derivatives.safetensors"
NAN, INF = np.nan, np.inf
Function = Callable[[Any], list[Any]]

# Twelve numbers each: ordinary ones, ties and zeros, and those that are not finite or leave a domain.
ORDINARY = [0.3, -0.8, 1.7, -2.4, 0.05, 3.6, -0.45, 1.2, 0.9, -1.3, 2.2, 0.65]
TIED = [0.5, 0.5, 0, -0.0, 2, -1.5, 2, 2, 0, 0.5, -1.5, 3]
SPECIAL = [NAN, 0.25, -0.75, 4, 1.5, NAN, -2.5, 0.6, 25.5, 1e-3, -7.25, 0.125]
LABELS = jnp.array([2, -100, 0])
PLACES = jnp.array([[3, 0, 3], [1, 1, 2], [0, 2, 2]])


def functions(x: Any) -> list[Any]:
    unary = [jnp.asin, jnp.acos, jnp.atan, jnp.sinh, jnp.cosh, jnp.asinh, lambda v: jnp.acosh(v * v), jnp.atanh]
    return [jnp.stack([f(x[i]) for i, f in enumerate(unary)])]


def binary(x: Any) -> list[Any]:
    a, b = x[:12], x[12:]
    return [jnp.atan2(a, b), a % b]


def safe_norm(x: Any) -> Any:
    """JAX's own has a gradient of NaN at 0, where Weft's is 0."""
    squares = jnp.sum(x * x, axis=1)
    return jnp.where(squares == 0, 0, jnp.sqrt(jnp.where(squares == 0, 1, squares)))


def reductions(x: Any) -> list[Any]:
    x = x.reshape(4, 3)
    return [jnp.prod(x, axis=1), jnp.var(x, axis=1), safe_norm(x), jnp.cumsum(x, axis=1) ** 2]


def sorting(x: Any) -> list[Any]:
    x = x.reshape(3, 4)
    # top_k tells the two zeros apart, and sort does not. A NaN is the largest in both.
    largest = jnp.take_along_axis(x, jax.lax.top_k(jnp.where(x == 0, 0, x), 2)[1], axis=1)
    return [jnp.sort(x, axis=1) ** 2, jnp.sort(x, axis=0), largest**2, jnp.take_along_axis(x, PLACES, axis=1) ** 2]


def arranging(x: Any) -> list[Any]:
    x = x.reshape(3, 4)
    first, second = jnp.split(x, 2, axis=1)
    return [
        jnp.stack([first, second**2], axis=1),
        jnp.roll(jnp.flip(x, axis=1), -5, axis=1) ** 2,
        x[:, 1:4:2] ** 2,
        jnp.pad(x, ((5, 1), (0, 0)), mode="reflect") ** 2,
        jnp.pad(x, ((0, 0), (1, 2)), mode="edge"),
        x.at[:, jnp.array([3, 0])].set(second * first) ** 2,
    ]


def losses(x: Any) -> list[Any]:
    logits, targets = x[:12].reshape(3, 4), x[12:].reshape(3, 4)
    scores = jax.nn.log_softmax(logits)
    smoothed = jax.nn.one_hot(LABELS, 4) * 0.9 + 0.1 / 4
    error = jnp.abs(logits - targets)
    return [
        -jnp.sum((targets * 0.8 + 0.2 / 4) * scores, axis=1),
        jnp.where(LABELS == -100, 0, -jnp.sum(smoothed * scores, axis=1)),
        -targets * jax.nn.log_sigmoid(logits) - (1 - targets) * jax.nn.log_sigmoid(-logits),
        jnp.where(error <= 1.5, (logits - targets) ** 2 / 2, 1.5 * (error - 0.75)),
    ]


def recurrent(x: Any) -> list[Any]:
    """Three steps of two features, for two units. The GRU takes its weights from the first of the LSTM's."""
    xs, w_in, bias, w_hidden = x[:6].reshape(3, 2), x[6:22].reshape(2, 8), x[22:30], x[30:46].reshape(2, 8)
    h = c = s = jnp.zeros(2)
    outputs, states = [], []
    for features in xs:
        i, f, g, o = jnp.split(features @ w_in + bias + h @ w_hidden, 4)
        c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * jnp.tanh(g)
        h = jax.nn.sigmoid(o) * jnp.tanh(c)
        given, kept = jnp.split(features @ w_in[:, :6] + bias[:6], 3), jnp.split(s @ w_hidden[:, :6] + bias[2:], 3)
        update = jax.nn.sigmoid(given[1] + kept[1])
        s = (1 - update) * jnp.tanh(given[2] + jax.nn.sigmoid(given[0] + kept[0]) * kept[2]) + update * s
        outputs.append(h)
        states.append(s)
    return [jnp.stack(outputs), c, jnp.stack(states)]


def control(x: Any) -> list[Any]:
    """The count is the position of the largest element."""
    count = jnp.argmax(x)

    def counted(i: Any, y: Any) -> Any:
        return jax.lax.cond(i < count, lambda: jnp.sin(y) * x + i, lambda: y)

    def halved(_: Any, y: Any) -> Any:
        return jax.lax.cond(jnp.sum(y * y) > 1, lambda: y * jnp.cos(y) / 2, lambda: y)

    branch = jax.lax.cond(x[0] > 0.4, lambda: jnp.exp(x), lambda: x**3)
    return [jax.lax.fori_loop(0, 12, counted, x), jax.lax.fori_loop(0, 8, halved, x), branch]


def solving(size: int) -> Function:
    def f(x: Any) -> list[Any]:
        a, b = x[: size * size].reshape(size, size), x[size * size :].reshape(size, 2)
        factor = jnp.linalg.cholesky(a + size * jnp.eye(size))
        upper = jsp.linalg.solve_triangular(a + 3 * jnp.eye(size), b)
        return [factor, jsp.linalg.cho_solve((factor, True), b[:, 0]), upper, jnp.linalg.solve(a, b)]

    return f


def decomposing(size: int) -> Function:
    def f(x: Any) -> list[Any]:
        a = x.reshape(size, size)
        values, vectors = jnp.linalg.eigh(a)
        upright = vectors * jnp.where(vectors.max(axis=0) >= -vectors.min(axis=0), 1, -1)
        return [
            jnp.linalg.inv(a),
            *jnp.linalg.slogdet(a),
            *jnp.linalg.qr(a[:, 1:]),
            *jnp.linalg.qr(a[1:]),
            values,
            upright,
        ]

    return f


def record(f: Function, x: Any, random: np.random.Generator) -> dict[str, Any]:
    def joined(at: Any) -> Any:
        return jnp.concatenate([jnp.ravel(part) for part in f(at)])

    v = random.uniform(-1, 1, x.shape)
    y, tangent = jax.jvp(joined, (x,), (v,))
    w = random.uniform(-1, 1, y.shape)
    gradient, curvature = jax.jvp(jax.grad(lambda at: w @ joined(at)), (x,), (v,))
    return {"x": x, "v": v, "w": w, "y": y, "tangent": tangent, "gradient": gradient, "curvature": curvature}


def record_lgamma(x: Any, random: np.random.Generator) -> dict[str, Any]:
    """From SciPy, since JAX's second derivative has only seven digits at a negative x."""
    v, w = random.uniform(-1, 1, (2, *x.shape))
    y, first, second = special.gammaln(x), special.digamma(x), special.polygamma(1, x)
    return {"x": x, "v": v, "w": w, "y": y, "tangent": first * v, "gradient": first * w, "curvature": second * v * w}


def main() -> None:
    random = np.random.default_rng(0)
    every = [ORDINARY, TIED, SPECIAL]
    shares = np.array([0, 1, 0, 0, 0.25, 0.5, 0, 0.25, 0.1, 0.2, 0.3, 0.4])
    cases: dict[str, tuple[Function, list[Any]]] = {
        "functions": (lambda x: functions(x.reshape(8, 12)), [np.tile(x, 8) for x in every]),
        "binary": (
            binary,
            [[*a, *np.roll(b, 1) * 1.07] for a, b in [(ORDINARY, ORDINARY), (TIED, ORDINARY), (SPECIAL, SPECIAL)]],
        ),
        "reductions": (reductions, [*every, [0, 0, 0, 0, 2, 0, 0, 3, 5, 1, 1, 1]]),
        "sorting": (sorting, every),
        "arranging": (arranging, every[:2]),
        "losses": (losses, [[*x, *shares] for x in [ORDINARY, TIED, [*SPECIAL[1:5], *ORDINARY[:8]]]]),
        "recurrent": (recurrent, [random.uniform(-1, 1, 46)]),
        "control": (control, [ORDINARY, TIED, [5, *TIED[1:]]]),
    }
    for size in (3, 19):
        cases[f"solving{size}"] = (solving(size), [random.uniform(-1, 1, size * (size + 2))])
        cases[f"decomposing{size}"] = (decomposing(size), [random.uniform(-1, 1, size * size)])

    recorded = {
        name: [record(f, jnp.array(x, dtype=jnp.float64), random) for x in inputs]
        for name, (f, inputs) in cases.items()
    }
    recorded["lgamma"] = [record_lgamma(np.array(x), random) for x in [[*ORDINARY[:8], 1, 2, 1e-8, 1e8], SPECIAL]]
    arrays: dict[str, Any] = {}
    for name, records in recorded.items():
        arrays |= {f"{name}.{part}": np.stack([each[part] for each in records]) for part in records[0]}
    save_file(arrays, FILE)


if __name__ == "__main__":
    main()
