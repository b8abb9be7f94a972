"""A network on this process's devices: weights placed once, rows split among them, nothing sent between them."""

import functools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import jax
import numpy as np
from flax import nnx
from jax.sharding import Mesh
from jaxtyping import Array

from aurora_jax import sampling, sharding
from aurora_jax.errors import AuroraError
from aurora_jax.nn.linear import arrange_for_cpu
from aurora_jax.settings import Range, Settings
from aurora_jax.sharding.compilation import Jitted

Dtype = Literal["float32", "bfloat16"]
Precision = Literal["highest", "high", "default"]
FlowSteps = Annotated[int, Range(at_least=2, at_most=1000)]

# Values in one device's widest activations: what a CPU's cache holds, and enough to keep an accelerator busy.
CPU_VALUES = 2**21
ACCELERATOR_VALUES = 2**27


@dataclass(frozen=True)
class Compute(Settings):
    """How forecasts are worked out. The data is always scaled in float64.

    Attributes:
        dtype: Of the weights and activations on an accelerator. On a CPU, only of the linear maps' factors, and only
            if it has bfloat16 instructions. Any other CPU works in float32, which is faster there.
        precision: Of float32 matrix products on accelerators, as `jax.default_matmul_precision` names it. Below
            "highest", GPUs round the factors to TF32; TPUs take three bfloat16 passes at "high" and one at "default".
            None takes JAX's own setting if there is one, and otherwise "high".
        flow_steps: Calls of the flow decoder for each sample.
        devices: By default, all of this process's.
        solver: The flow's ODE solver. The others than the default are for comparison: their intervals run narrow.
    """

    dtype: Dtype = "float32"
    precision: Precision | None = None
    flow_steps: FlowSteps = sampling.FLOW_STEPS
    devices: Any = None
    solver: sampling.SolverName = "predictor_corrector"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.devices is not None and not _are_local(self.devices):
            raise AuroraError(
                "devices must be a list of one or more of this process's devices, from jax.local_devices()."
            )

    @property
    def matmul_precision(self) -> str:
        """The precision in force."""
        return self.precision or jax.default_matmul_precision.value or "high"


class Program(NamedTuple):
    """All that decides a compiled program, besides shapes. Models that differ only in their weights share one.

    Attributes:
        structure: The network without its arrays, which cross `jax.jit` much faster as a list.
        function: Is called as `function(network, inputs, *constants)`.
    """

    structure: Any
    precision: str
    function: Callable[..., Any]
    constants: tuple[Hashable, ...]

    def __call__(self, weights: Sequence[Array], inputs: Any) -> Any:
        """One device's rows."""
        with jax.default_matmul_precision(self.precision):
            return self.function(self.structure.unflatten(weights), inputs, *self.constants)


class Engine:
    """A network's weights on every device, and compiled functions of them."""

    def __init__(self, network: nnx.Module, compute: Compute):
        self.devices, self.precision = list(compute.devices or jax.local_devices()), compute.matmul_precision
        self.mesh = Mesh(np.array(self.devices)[:, None], sharding.AXES, axis_types=(jax.sharding.AxisType.Auto,) * 2)
        on_cpu = self.devices[0].platform == "cpu"
        self.capacity = CPU_VALUES if on_cpu else ACCELERATOR_VALUES
        keep_freed_memory()
        if on_cpu:
            network = arrange_for_cpu(network, compute.dtype if cpu_has_bfloat16() else "float32")
        elif compute.dtype != "float32":
            network = jax.tree.map(lambda array: np.asarray(array, compute.dtype), network)
        weights, self.structure = jax.tree.flatten(network)
        self.weights = jax.device_put(weights, sharding.replicated(self.mesh))

    def program(self, function: Callable[..., Any], *constants: Hashable) -> Program:
        """`function` for this network."""
        return Program(self.structure, self.precision, function, constants)

    def run(self, function: Callable[..., Any], inputs: Any, *constants: Hashable) -> Any:
        """Start `function`, and return without waiting. The number of devices must divide that of rows."""
        return run(self.weights, self.split(inputs), self.mesh, self.program(function, *constants))

    def rehearse(self, function: Callable[..., Any], inputs: Any, *constants: Hashable) -> Any:
        """Compile what `run` needs, and give zeros in place of the outputs, which might take minutes to work out."""
        program = run.jitted.lower(
            self.weights, self.split(inputs), self.mesh, self.program(function, *constants)
        ).compile()
        zeros = jax.tree.map(lambda output: np.zeros(output.shape, output.dtype), program.out_info)
        return jax.device_put(zeros, program.output_shardings)

    def split(self, rows: Any) -> Any:
        """Give each device its share of the rows. JAX's default device takes them as they are, which is quicker."""
        return (
            rows
            if self.devices == jax.local_devices()[:1]
            else jax.device_put(rows, sharding.batch_sharding(self.mesh))
        )


@functools.partial(Jitted, static_argnums=(2, 3))
def run(weights: Sequence[Array], inputs: Any, mesh: Mesh, program: Program) -> Any:
    """The program on each device's rows. Under `shard_map` the compiler cannot move anything between devices."""
    whole, rows = sharding.replicated(mesh).spec, sharding.batch_sharding(mesh).spec
    mapped = jax.shard_map(program.__call__, mesh=mesh, in_specs=(whole, rows), out_specs=rows, check_vma=False)
    return mapped(weights, inputs)


def cpu_has_bfloat16() -> bool:
    """Whether Linux reports AVX-512's bfloat16 instructions, which processors with AMX have too."""
    report = Path("/proc/cpuinfo")
    return report.exists() and b"avx512_bf16" in report.read_bytes()


def keep_freed_memory() -> None:
    """Have glibc reuse blocks of up to 32 MB, such as XLA's temporaries, and not fault their pages in at every call.

    Freeing one untouched block raises its dynamic thresholds to that size: see mallopt(3). Other allocators ignore it.
    """
    np.empty(2**25 - 2**16, np.uint8)


def _are_local(devices: Any) -> bool:
    if not isinstance(devices, Sequence) or not devices:
        return False
    return all(isinstance(device, jax.Device) and device.process_index == jax.process_index() for device in devices)
