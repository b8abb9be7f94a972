"""The matrix product of every model's linear maps, and the arrangement of their weights that a CPU multiplies fastest.

XLA has a fast bfloat16 kernel for CPUs, but uses it only if both factors are bfloat16 matrices and the result is
float32. Every other operation on bfloat16 is emulated, so on a CPU only the linear maps' matrices have that type.
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx, struct
from jaxtyping import Array, Float

MATRICES = ("kernel", "weight")
"""The names of linear maps' matrices."""

_FEW_ROWS = 32


def product(x: Float[Array, "*batch inputs"], matrix: Array, axis: int = 0) -> Float[Array, "*batch outputs"]:
    """`x` times a matrix whose `axis` runs over the inputs. The factors take the matrix's type, the result `x`'s."""
    if matrix.dtype != x.dtype and x.size == x.shape[-1]:  # XLA would convert the whole matrix for a single row
        return product(jnp.stack([x, x]), matrix, axis)[0]
    return jnp.tensordot(x.astype(matrix.dtype), matrix, (-1, axis), preferred_element_type=x.dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def cpu_training_product(x: Float[Array, "*batch inputs"], matrix: Array, axis: int) -> Float[Array, "*batch outputs"]:
    """`product`, with a gradient that a CPU works out faster."""
    return product(x, matrix, axis)


def _product_and_factors(x: Array, matrix: Array, axis: int) -> tuple[Array, tuple[Array, Array]]:
    return product(x, matrix, axis), (x, matrix)


def _product_gradients(axis: int, factors: tuple[Array, Array], cotangent: Array) -> tuple[Array, Array]:
    """The matrix's gradient is `left.T @ right`, but XLA's fast kernel cannot take a transposed left factor.

    So a barrier makes the transposition a step of its own. If it copies less, `(right.T @ left).T` is taken instead.
    """
    x, matrix = factors
    left, right = (part.reshape(-1, part.shape[-1]) for part in ((cotangent, x) if axis else (x, cotangent)))
    if left.size <= right.size + matrix.size:
        gradient = jax.lax.optimization_barrier(left.T) @ right
    else:
        gradient = jax.lax.optimization_barrier(jax.lax.optimization_barrier(right.T) @ left).T
    return product(cotangent, matrix, 1 - axis), gradient


cpu_training_product.defvjp(_product_and_factors, _product_gradients)


class TransposedLinear(nnx.Module):
    """A linear map for the large layers of a stack. Its weight has a row for each output, which a CPU reads fastest."""

    product = staticmethod(product)

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs, *, bias: bool = False):
        self.weight = nnx.Param(nnx.initializers.lecun_normal(-1, -2)(rngs.params(), (outputs, inputs)))
        self.bias = nnx.Param(jnp.zeros(outputs)) if bias else None

    def __call__(self, x: Float[Array, "*batch inputs"]) -> Float[Array, "*batch outputs"]:
        y = self.product(x, self.weight[...], 1)
        return y if self.bias is None else y + self.bias[...]


class LinearByLayer(struct.PyTreeNode):
    """A stack's `TransposedLinear` with an array for each layer. Indexing it gives that layer's map.

    A loop over a stack copies each layer's weights out of it, which for one series takes a third of a CPU's time.
    Here a switch on the layer's number chooses among the products, and nothing is copied.
    """

    weights: tuple[Any, ...]
    bias: Any

    def __len__(self) -> int:
        return len(self.weights)

    def __getitem__(self, layer: Array | int) -> Callable[[Array], Array]:
        products = [functools.partial(_cpu_product, weight) for weight in self.weights]
        multiply = products[layer] if isinstance(layer, int) else functools.partial(jax.lax.switch, layer, products)

        def apply(x: Array) -> Array:
            y = multiply(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], -1)
            return y if self.bias is None else y + self.bias[layer]

        return apply


def transposed_stacks(network: Any) -> Any:
    """A copy for forecasts, with a `TransposedLinear` in place of each stack's `nnx.Linear`."""

    def transpose(part: Any) -> Any:
        if type(part) is not nnx.Linear or part.kernel.ndim != 3:
            return part
        new: Any = nnx.eval_shape(lambda: TransposedLinear(1, 1, nnx.Rngs(0), bias=part.use_bias))
        new.weight, new.bias = nnx.Param(np.asarray(part.kernel.get_value()).swapaxes(1, 2).copy()), part.bias
        return new

    return jax.tree.map(transpose, network, is_leaf=lambda part: type(part) is nnx.Linear)


def arrange_for_cpu(network: Any, matrix_dtype: str) -> Any:
    """A network for forecasts alone, whose linear maps' matrices have this type. In float32 no array is copied."""

    def arrange(part: Any) -> Any:
        if type(part) is TransposedLinear and part.weight.ndim == 3:
            return LinearByLayer(tuple(np.asarray(part.weight.get_value(), matrix_dtype)), part.bias)
        if type(part) is nnx.Linear and matrix_dtype == "bfloat16":
            part = nnx.clone(part)
            part.kernel, part.dot_general = nnx.Param(np.asarray(part.kernel.get_value(), matrix_dtype)), _mixed_product
        return part

    return jax.tree.map(arrange, network, is_leaf=lambda part: type(part) in (TransposedLinear, nnx.Linear))


def _mixed_product(x: Array, kernel: Array, *_: Any, **__: Any) -> Array:
    """In place of an `nnx.Linear`'s own product. Flax has promoted the kernel, and XLA cancels the two conversions."""
    return product(x.astype(jnp.float32), kernel.astype(jnp.bfloat16))


def _cpu_product(weight: Float[Array, "outputs inputs"], x: Float[Array, "rows inputs"]) -> Array:
    if len(x) > _FEW_ROWS or weight.dtype != jnp.float32:
        return product(x, weight, axis=1)
    # A CPU repacks the right-hand factor, so that should be the small one. The barriers keep the order.
    return jax.lax.optimization_barrier(weight @ jax.lax.optimization_barrier(x.T)).T
