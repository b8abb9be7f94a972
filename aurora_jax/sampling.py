"""Drawing forecasts from the flow: pure functions of a network and arrays, for use under JAX's transforms."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aurora_jax.nn import AuroraNetwork, Inputs
from aurora_jax.nn.copula import Copula, accumulate
from aurora_jax.nn.flow import FlowDecoder
from aurora_jax.nn.marginals import quantile_function
from aurora_jax.nn.model import States
from aurora_jax.nn.quantiles import from_scores
from aurora_jax.nn.shapes import FutureTokens, PatchLength, Samples

_PATH_MARGIN = 1.0  # after sinh, a factor of about e above the largest value of a steady history

Denoiser = Callable[[Array, Any], Array]
"""Maps a point of the flow, and what it needs to know of the step, to the predicted end point."""

SolverName = Literal["predictor_corrector", "euler", "published"]

FLOW_STEPS = 8

# How the default solver's steps crowd toward each end. What varies widely, such as a whole token's level, takes its
# shape near t = 0, and what varies little only near t = 1.
_EARLY, _LATE = 1.25, 2.0


class Solver(NamedTuple):
    """Fixed-step ODE solver, with one call of the denoiser at each of `times`.

    Attributes:
        integrate: Takes the denoiser, the start, and the denoiser's second argument stacked over the times.
    """

    times: Float[np.ndarray, " steps"]
    integrate: Callable[[Denoiser, Array, Any], Array]


def predictor_corrector(steps: int = FLOW_STEPS) -> Solver:
    """Follow the flow that training defines, whose velocity is (prediction - x) / (1 - t).

    Each step is predicted from the last two velocities, and then corrected with the one found at its end, which the
    next step needs anyway (Adams-Bashforth-Moulton). The last step is Euler's with no correction, which would magnify
    the denoiser's errors, and so lands on the prediction.
    """
    done = np.arange(steps + 1) / steps
    times = done**_EARLY / (done**_EARLY + (1 - done) ** _LATE)
    correct, predict = np.zeros((2, steps, 3), np.float32)  # weights of the latest three velocities, newest first
    for step in range(steps):
        latest = times[step::-1][:3]
        used = latest[: 1 if step == steps - 1 else 2]
        predict[step, : len(used)] = _quadrature(used, times[step], times[step + 1])
        if 0 < step < steps - 1:
            correct[step, : len(latest)] = _quadrature(latest, times[step - 1], times[step])
    correct[-1, 1:] = predict[-2, :2]  # repeats the prediction
    remaining = (1 - times[:-1]).astype(np.float32)

    def integrate(denoise: Denoiser, start: Array, conditions: Any) -> Array:
        def step(carry: tuple[Array, ...], row: tuple[Any, ...]) -> tuple[tuple[Array, ...], None]:
            (guess, x, old, older), (condition, left, c, p) = carry, row
            new = (denoise(guess, condition) - guess) / left
            x = x + c[0] * new + c[1] * old + c[2] * older
            return (x + p[0] * new + p[1] * old, x, new, old), None

        still = jnp.zeros_like(start)
        first: tuple[Array, ...] = start, start, still, still
        return jax.lax.scan(step, first, (conditions, remaining, correct, predict))[0][0]

    return Solver(times[:-1].astype(np.float32), integrate)


def euler(steps: int) -> Solver:
    """Euler's method, in even steps. With few of them its samples lie too close together."""

    def integrate(denoise: Denoiser, start: Array, conditions: Any) -> Array:
        def step(x: Array, row: tuple[Any, ...]) -> tuple[Array, None]:
            condition, left = row
            return x + (denoise(x, condition) - x) / left, None

        return jax.lax.scan(step, start, (conditions, np.arange(steps, 0, -1, dtype=np.float32)))[0]

    return Solver((np.arange(steps) / steps).astype(np.float32), integrate)


def published(steps: int) -> Solver:
    """The PyTorch package's rule. It ends on the average of its predictions, so its samples lie too close together."""

    def integrate(denoise: Denoiser, start: Array, conditions: Any) -> Array:
        def step(x: Array, condition: Any) -> tuple[Array, None]:
            return x + (denoise(x, condition) - start) / steps, None

        return jax.lax.scan(step, start, conditions)[0]

    return Solver((np.arange(steps) / steps).astype(np.float32), integrate)


SOLVERS: dict[SolverName, Callable[[int], Solver]] = {
    "predictor_corrector": predictor_corrector,
    "euler": euler,
    "published": published,
}


def sample(
    network: AuroraNetwork, inputs: Inputs, noise: Samples, solver: Solver | None = None, *, chunk: int | None = None
) -> Samples:
    """Carry each draw of noise to a sample of the future, in the units of `inputs.tokens`.

    Args:
        network: Its weights' type is that of the arithmetic. The flow's position stays in float32.
        inputs: The prepared histories.
        noise: Standard normal. Its shape decides the number of samples and of future tokens.
        solver: By default, `predictor_corrector()`.
        chunk: The most samples of a series in the flow at once, which bounds memory.
    """
    states, solver = network(inputs, future=noise.shape[2]), solver or predictor_corrector()
    if states.quantiles is not None:
        given = network.copula, states.future, jnp.asarray(inputs.patch_length), noise, solver
        if network.config.quantile_version == 1:
            return from_scores(copula_scores(*given), states.quantiles[:, None])
        tokens = jnp.asarray(inputs.tokens)
        scores = copula_scores(*given, network.head.steadiness(states.future, tokens))
        mean, knots = (jnp.sinh(one[:, None]) for one in _marginals(network, states, inputs))
        paths = jnp.moveaxis(jnp.arcsinh(quantile_function(scores, knots, mean)), 1, -1)
        return jnp.moveaxis(network.head.restrain(states.future, paths, tokens, _PATH_MARGIN), -1, 1)
    samples = flow(network.flow, states.future, states.prototype[:, None] + noise, solver, chunk)
    return samples if states.blend is None else states.blend.mix(samples)


def quantiles(network: AuroraNetwork, inputs: Inputs, future: int) -> Float[Array, "batch outputs future columns"]:
    """A quantile head's mean and then its quantiles, in the units of `inputs.tokens`. Nothing is sampled."""
    mean, knots = _marginals(network, network(inputs, future), inputs)
    return jnp.concatenate([mean[:, None], jnp.moveaxis(knots, -1, 1)], axis=1)


def _marginals(network: AuroraNetwork, states: States, inputs: Inputs) -> tuple[Array, Array]:
    """Each column's mean and quantiles."""
    assert states.quantiles is not None
    given = states.future, states.quantiles, jnp.asarray(inputs.tokens)
    return network.head.mean(*given), network.head.restrain(*given)


def flow(
    decoder: FlowDecoder, state: FutureTokens, start: Samples, solver: Solver, chunk: int | None = None
) -> Samples:
    """The flow alone. Its adaLN terms do not depend on the sample, so all steps' are made once, beforehand."""
    modulations = decoder.modulations(jnp.asarray(solver.times)[:, None, None, None], state[:, None])

    def carry(some: Array) -> Array:
        return solver.integrate(decoder.denoise, some, modulations)

    batch, samples, *token = start.shape
    chunks = -(-samples // (chunk or samples))
    if chunks == 1:
        return carry(start)
    padded = jnp.pad(start, [(0, 0), (0, -samples % chunks), (0, 0), (0, 0)])
    ends = jax.lax.map(carry, padded.reshape(batch, chunks, -1, *token).swapaxes(0, 1))
    return ends.swapaxes(0, 1).reshape(padded.shape)[:, :samples]


def copula_scores(
    copula: Copula,
    states: FutureTokens,
    patch_length: PatchLength,
    noise: Samples,
    solver: Solver,
    steadiness: Float[Array, "batch future 1"] | float = 0.0,
) -> Samples:
    """Paths of normal scores. The flow draws each patch's innovations, given those of the patches before it.

    As `steadiness` nears 1 they become exactly normal, since the rate of a rare event depends on their far tail.
    """
    persistence, times = copula(states, patch_length), jnp.asarray(solver.times)

    def patch(carry: tuple[Array, Array], row: tuple[Array, ...]) -> tuple[tuple[Array, Array], Array]:
        (last, total), (state, kept, steady, start, index) = carry, row
        earlier = jnp.concatenate([last, total / jnp.maximum(index, 1)], axis=-1)

        def denoise(x: Array, step: tuple[Array, list[Array]]) -> Array:
            return copula.denoise(x, step[0], earlier, step[1], kept[:, None], patch_length, 1 - steady[:, None])

        drawn = solver.integrate(denoise, start, (times, copula.flow.modulations(times[:, None, None], state[:, None])))
        return (drawn, total + drawn), drawn

    zeros = jnp.zeros_like(noise[:, :, 0])
    steadiness = jnp.broadcast_to(steadiness, (*states.shape[:2], 1))
    by_patch = (one.swapaxes(0, 1) for one in (states, persistence, steadiness))
    rows = *by_patch, jnp.moveaxis(noise, 2, 0), jnp.arange(noise.shape[2])
    innovations = jnp.moveaxis(jax.lax.scan(patch, (zeros, zeros), rows)[1], 0, 2)
    return accumulate(innovations, persistence, patch_length)


def _quadrature(nodes: Float[np.ndarray, " nodes"], start: float, end: float) -> Float[np.ndarray, " nodes"]:
    """Weights that integrate, from `start` to `end`, the polynomial through values at `nodes`."""
    powers, span = np.arange(len(nodes)), end - start
    return span * np.linalg.solve(((nodes - start) / span) ** powers[:, None], 1 / (powers + 1))
