"""A plug-in with made-up series whose text and picture each carry something that the short context lacks.

A series is a smooth cycle of 16 steps, plus noise. The context is 12 steps, so the 4 to be forecast are the part of the
cycle that it has not seen. The picture shows the latest 16 cycles. At the cutoff the process enters a new regime, with
a drift and a level of noise that the text states truly. Neither is made from the future's values.

The regime is in units of the context's deviation, as the network's inputs are, which hide any other unit from it.
"""

import numpy as np

from aurora_jax.training.data import TrainingWindow, register_windows

PERIOD, CONTEXT, HORIZON = 16, 12, 4
DRIFTS = {"falls fast": -0.4, "falls slowly": -0.2, "holds steady": 0, "rises slowly": 0.2, "rises fast": 0.4}
NOISES = {"little": 0.4, "heavy": 0.8}
FORMS = "It {}, with {} noise.", "The level {} in {} noise.", "It {} under {} noise."

_ANGLES = 2 * np.pi * np.arange(1, 5)[:, None] * np.arange(PERIOD) / PERIOD
_WAVES = np.vstack([np.sin(_ANGLES), np.cos(_ANGLES)]) / 2
_AHEAD = np.arange(1, HORIZON + 1)


@register_windows("processes")
def processes(rng, draw):
    drift, noise = rng.pick(list(DRIFTS)), rng.pick(list(NOISES))
    cycle = rng.normal(len(_WAVES)) @ _WAVES
    past = cycle + 0.3 * rng.normal(PERIOD, PERIOD)
    context = past[-1, -CONTEXT:]
    unit = context.std()
    future = cycle[:HORIZON] + unit * (DRIFTS[drift] * _AHEAD + NOISES[noise] * rng.normal(HORIZON))
    picture = ((past - context.mean()) / (4 * unit)).clip(-1, 1).T
    return TrainingWindow(context, future, HORIZON, rng.pick(FORMS).format(drift, noise), PERIOD, picture=picture)
