"""The product that training takes on a CPU."""

import jax
import numpy as np
import pytest

from aurora_jax.nn.linear import cpu_training_product, product


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("shape", [(2, 12), (12, 2)])
def test_it_has_the_plain_products_gradients_whichever_factor_is_transposed(shape, axis):
    rng = np.random.default_rng(0)
    x, matrix = (np.float32(rng.normal(size=size)) for size in ((3, 5, shape[axis]), shape))

    def gradients(multiply):
        return jax.jit(jax.grad(lambda *factors: (multiply(*factors, axis) ** 2).sum(), (0, 1)))(x, matrix)

    for found, expected in zip(gradients(cpu_training_product), gradients(product), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-5, atol=1e-4)
