"""A Bayesian regression inside one series' history, run for many series on the devices.

Its errors are autoregressive and heavy-tailed. The prior variance of each group of features is estimated by MacKay's
updates (automatic relevance determination), so a group that explains nothing is switched off.
"""

import functools
import threading
from collections import defaultdict
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Float, Int
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from aurora_jax.adjust.features import Features, Frame, background
from aurora_jax.inference.arrays import round_up
from aurora_jax.inference.engine import Compute, Engine

RECENT = 2048
"""The latest steps, on which effects are measured. Rare flags add the steps around their earlier occurrences."""
PREFERRED_SHAPES: ContextVar[Sequence[tuple[int, int]]] = ContextVar("PREFERRED_SHAPES", default=())
"""The few shapes that a server has compiled, smallest first."""

_ROUNDS, _UPDATES = 3, 2  # of the errors' model, and of the priors in each round
_PRUNING = 0.7  # how strongly a group that explains little is switched off
_DEGREES = 5  # of the errors' Student distribution
_RIDGE = 3e-5  # keeps collinear columns solvable in float32
_LEAST_WEIGHT = 0.4  # of an old row
_LAGS = 6
_ACCELERATOR_BATCH = 32
_SOLVING = threading.Lock()  # The limit on BLAS's threads is the whole process's, so calls restore it in turn.


def padded_shape(columns: int, rows: int) -> tuple[int, int]:
    """The shape in which a regression is solved. Each is compiled once."""
    step = 64 if columns <= 192 or columns > 256 else 32
    usual = columns + -columns % step, max(round_up(rows), 256 if rows <= 256 else 1024)
    return next((shape for shape in PREFERRED_SHAPES.get() if shape[0] >= columns and shape[1] >= rows), usual)


class Design:
    """Groups of features as one matrix, padded to one of a few shapes.

    Attributes:
        rows: Which of the features' steps are fitted.
        group, test: For each column, the number of its group and that of its `Features.test`.
        background: How many columns belong to the trend and the seasons. They come first.
    """

    def __init__(self, groups: Sequence[Features], rows: Int[np.ndarray, " rows"]):
        self.groups = sorted((one for one in groups if len(one.columns)), key=lambda one: one.name is not None)
        self.rows = rows
        self.group = np.repeat(np.arange(len(self.groups)), [len(one.columns) for one in self.groups])
        tests = [one.test or one.name for one in self.groups]
        self.test = np.array([tests.index(one) for one in tests])[self.group]
        self.background = sum(len(one.columns) for one in self.groups if one.name is None)
        self.columns = np.concatenate([one.columns for one in self.groups], dtype=np.float32)
        count = len(self.group)
        self.padded = np.zeros(padded_shape(count, len(rows)), np.float32)
        unbroken = np.ptp(rows) < len(rows)  # A slice is much quicker to copy.
        self.padded[:count, : len(rows)] = self.columns[:, slice(rows[0], rows[-1] + 1) if unbroken else rows]


class Problem(NamedTuple):
    """One regression.

    Attributes:
        target: At the design's rows. NaN marks a missing value.
        ages: How many steps ago each of them was.
        lags: Of the errors' autoregression; at most six.
        priors: For the first named groups, a mean and a variance that replace their own.
    """

    design: Design
    target: Float[np.ndarray, " rows"]
    ages: Int[np.ndarray, " rows"]
    lags: Sequence[int]
    priors: Sequence[tuple[float, float]] = ()


class Fit(NamedTuple):
    """The posterior of the slopes, in the target's units.

    Attributes:
        evidence: For each column, twice the log of the Bayes factor for all that are tested with it.
    """

    slopes: Float[np.ndarray, " columns"]
    covariance: Float[np.ndarray, "columns columns"]
    evidence: Float[np.ndarray, " columns"]


class _Inputs(NamedTuple):
    """A padded problem, whose target has a deviation of 1. A `fixed` precision of 0 is to be estimated."""

    design: Float[Any, "columns rows"]
    target: Float[Any, " rows"]
    weights: Float[Any, " rows"]
    lags: Int[Any, " lags"]
    group: Int[Any, " columns"]
    effect: Bool[Any, " columns"]
    test: Int[Any, " columns"]
    fixed: Float[Any, " columns"]


def regress(problems: Sequence[Problem], devices: Sequence[Any] | None = None) -> list[Fit]:
    """Solve the problems, those of one shape together. No result depends on another problem."""
    if not problems:
        return []
    engine = _engine(devices and tuple(devices))
    size = len(engine.devices) * (1 if engine.devices[0].platform == "cpu" else _ACCELERATOR_BATCH)
    prepared, by_shape, running = [*map(_prepare, problems)], defaultdict(list), []
    for number, problem in enumerate(problems):
        by_shape[problem.design.padded.shape].append(number)
    # BLAS's threads spin while they wait for each other, which on a busy machine makes a solve ten times as slow.
    with _SOLVING, _thread_pools().limit(limits=1, user_api="blas"):
        for numbers in by_shape.values():
            for first in range(0, len(numbers), size):
                rows = [prepared[number][0] for number in np.resize(numbers[first : first + size], size)]
                batch = _Inputs(*(np.stack(part) if size > 1 else part[0][None] for part in zip(*rows, strict=True)))
                running.append((numbers[first : first + size], engine.run(_solve_rows, batch)))
        jax.block_until_ready(running)
    fits = {}
    for numbers, results in running:
        for number, slopes, covariance, evidence in zip(numbers, *map(np.asarray, results), strict=False):
            _, means, unit = prepared[number]
            own = slice(len(means))
            test = problems[number].design.test
            evidence = np.bincount(test, evidence[own])[test]
            fits[number] = Fit(means + unit * slopes[own], unit**2 * covariance[own, own], evidence)
    return [fits[number] for number in range(len(problems))]


@functools.cache
def _thread_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  JAX calls its LAPACK, and the controller sees only what has been loaded.

    return ThreadpoolController()


@functools.cache
def _engine(devices: tuple[Any, ...] | None) -> Engine:
    return Engine(nnx.Module(), Compute(precision="highest", devices=devices))


def _prepare(problem: Problem) -> tuple[_Inputs, Float[np.ndarray, " columns"], float]:
    """The device's inputs, the prior means that were taken out of the target, and its unit."""
    design, target, ages, lags, priors = problem
    (columns, rows), count = design.padded.shape, len(target)
    given = [one.prior or (0, np.inf) for one in design.groups]
    first = sum(one.name is None for one in design.groups)
    given[first : first + len(priors)] = priors
    means, variances = np.array(given, float)[design.group].T
    if means.any():
        target = target - means @ design.padded[: len(means), :count]
    known, reach = ~np.isnan(target), max(lags)
    target = np.interp(np.arange(count), np.flatnonzero(known), target[known])
    unit = max(target.std(), 1e-6)
    usable = np.zeros(count, bool)  # A row needs its value, and an unbroken run of steps back to its longest lag.
    usable[reach:] = known[reach:] & (ages[:-reach] - ages[reach:] == reach)
    weights = usable * np.maximum(0.5 ** (ages / np.clip(ages[0], 300, RECENT)), _LEAST_WEIGHT)

    def pad(values: ArrayLike, length: int, dtype: type, fill: int = 0) -> np.ndarray:
        padded: np.ndarray = np.full(length, fill, dtype)
        padded[: np.size(values)] = values
        return padded

    named = np.array([one.name is not None for one in design.groups])[design.group]
    inputs = _Inputs(
        design.padded,
        pad((target - target.mean()) / unit, rows, np.float32),
        pad(weights, rows, np.float32),
        pad(lags, _LAGS, np.int32),
        pad(design.group, columns, np.int32, -1),
        pad(named, columns, bool),
        pad(np.where(named & np.isinf(variances), design.test, -1), columns, np.int32, -1),
        pad(np.minimum(unit**2 / np.maximum(variances, 1e-300), 1e10), columns, np.float32),
    )
    return inputs, means, unit


def _solve_rows(_: nnx.Module, batch: _Inputs) -> tuple[Array, Array, Array]:
    rows = len(batch.target)
    return jax.lax.map(_solve, batch, batch_size=rows if rows > 1 else None)


def _solve(inputs: _Inputs) -> tuple[Array, Array, Array]:
    """The fields of a `Fit`. Each round fits the slopes and their priors, and then the errors' autoregression."""
    design, target, recency, lags, group, effect, test, fixed = inputs
    eye, rows, same_group = jnp.eye(len(group)), len(target), (group[:, None] == group).astype(jnp.float32)

    def earlier(x: Array) -> list[Array]:
        """`x` at each lag. A lag of 0 is padding, and gives zeros."""
        wide = jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(rows // 2, 0)])
        return [(lag > 0) * jax.lax.dynamic_slice_in_dim(wide, rows // 2 - lag, rows, axis=-1) for lag in lags]

    def error_model(residual: Array, weights: Array) -> tuple[Array, Array]:
        """The autoregression, and the rows' weights under Student's distribution."""
        past, variance = jnp.stack(earlier(residual)), jnp.var(residual, where=recency > 0) + 1e-8
        ar = jnp.linalg.solve(past * weights @ past.T + 2 * variance * jnp.eye(_LAGS), past * weights @ residual)
        squares = (residual - ar @ past) ** 2
        return ar, recency * (_DEGREES + 1) / (_DEGREES + squares / (squares @ weights / weights.sum() + 1e-8))

    def one_round(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
        ar, weights, *posterior = state
        x, z = (
            (one - sum(a * past for a, past in zip(ar, earlier(one), strict=True))) * jnp.sqrt(weights)
            for one in (design, target)
        )
        gram, moments = x @ x.T * (1 + _RIDGE * eye), x @ z

        def update(_: int, state: tuple[Array, ...]) -> tuple[Array, ...]:
            prior, noise = state[:2]
            factor = jax.lax.linalg.cholesky(noise * gram + jnp.diag(prior), symmetrize_input=False)
            root = jax.scipy.linalg.solve_triangular(factor, eye, lower=True)
            slopes = noise * (root @ moments) @ root
            determined = (1 - prior * (root**2).sum(axis=0)).clip(0)
            estimate = (same_group @ determined + jnp.where(effect, _PRUNING, 0.01)) / (same_group @ slopes**2 + 1e-9)
            squares = jnp.maximum(((z - slopes @ x) ** 2).sum(), 1e-5 * recency.sum())
            noise = jnp.maximum(recency.sum() - determined.sum(), 1) / squares
            return jnp.where(fixed > 0, fixed, estimate.clip(1e-2, 1e7)), noise, slopes, root, factor, prior

        posterior = jax.lax.fori_loop(0, _UPDATES, update, tuple(posterior))
        return *error_model(target - posterior[2] @ design, weights), *posterior

    prior = jnp.where(fixed > 0, fixed, jnp.where(effect, 3.0, 1.0)).astype(jnp.float32)
    start = jnp.eye(_LAGS)[0] / 2, recency, prior, jnp.float32(5), jnp.zeros_like(prior), eye, eye, prior
    *_, slopes, root, factor, prior = jax.lax.fori_loop(0, _ROUNDS, one_round, start)

    # Savage and Dickey's ratio for each test: the prior density at zero over the posterior one. The background comes
    # first, so the factor's last block gives the effects' precision with the background integrated out.
    block, tested = factor * effect, test >= 0
    precision = jnp.where(tested & (test[:, None] == test), block @ block.T, eye)
    narrowing = jnp.linalg.cholesky(precision * (1 + _RIDGE * eye)).diagonal() ** 2 / prior
    return slopes, root.T @ root, tested * (slopes * (precision @ slopes) - jnp.log(narrowing))


def error_lags(first: int, season: int, intraday: bool, rows: int) -> list[int]:
    """The lags of the errors' autoregression: two neighbouring ones, and those of the seasons that fit."""
    periods = [period for period in (season, 7 * season * intraday) if 1 < period < min(rows, RECENT) / 4.5]
    return sorted({first, first + 1, *periods, *(period + first for period in periods)})


def measure(
    values: Float[np.ndarray, " time"],
    flags: Float[np.ndarray, "flags time"],
    prior_mean: ArrayLike,
    prior_variance: ArrayLike,
    season: int | None = None,
) -> tuple[Float[np.ndarray, " flags"], Float[np.ndarray, " flags"]]:
    """The posterior mean and variance of the log of the factor by which each flag multiplies a series.

    A series that is not always positive is measured additively, as a share of its level where no flag is on.

    Example:
        >>> mean, variance = measure(sales, [on_offer], prior_mean=[np.log(1.2)], prior_variance=[0.1**2], season=7)
    """
    y, flags = values[-RECENT:], np.asarray(flags, float)[:, -RECENT:]
    means, variances = np.array(prior_mean, float), np.array(prior_variance, float)
    known = ~np.isnan(y)
    ordinary = y[known & ~flags.any(axis=0)]
    if len(ordinary) < 4 or not ordinary.any():
        return means, variances
    additive = np.nanmin(y) <= 0
    level = np.abs(ordinary[-max(8 * (season or 1), 56) :]).mean() or np.abs(ordinary).mean()
    priors = np.transpose([np.expm1(means), variances * np.exp(2 * means)] if additive else [means, variances])
    steps = np.arange(len(y))
    groups = [Features("flag", flag[None], tuple(prior)) for flag, prior in zip(flags, priors, strict=True)]
    design = Design([*groups, *background(Frame(steps, len(y), season or 1))], steps)
    lags = error_lags(1, season or 1, False, len(y))
    (fit,) = regress([Problem(design, y / level if additive else np.log(y), len(y) - steps, lags)])
    found, spread = fit.slopes[design.background :], fit.covariance.diagonal()[design.background :]
    if additive:
        found, spread = np.log(factors := np.maximum(1 + found, 0.01)), spread / factors**2
    seen = flags[:, known].any(axis=1) & np.isfinite(found)
    return np.where(seen, found, means), np.where(seen, spread, variances)
