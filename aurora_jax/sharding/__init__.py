"""Device meshes and shardings: which device holds which part of the weights and of a batch.

A mesh has two axes. Batches are split over both; large weights and their optimiser state are split over `fsdp` and
repeated over `data`. The compiler places all communication.
"""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import AbstractMesh, AxisType, Mesh, NamedSharding, PartitionSpec

from aurora_jax.errors import AuroraError
from aurora_jax.settings import NonNegativeInt, PositiveInt, Settings

AXES = ("data", "fsdp")

Tree = TypeVar("Tree")


@dataclass(frozen=True)
class MeshConfig(Settings):
    """A recipe's [mesh] section: how weights are sharded over the devices.

    Attributes:
        fsdp: The number of devices that share one copy of the weights. 1 is plain data parallelism.
        min_shard_size: Arrays with fewer values stay whole on every device.
    """

    fsdp: PositiveInt = 1
    min_shard_size: NonNegativeInt = 2**14

    def shape(self, devices: int) -> tuple[int, int]:
        """The sizes of the two axes on so many devices."""
        if devices % self.fsdp:
            raise AuroraError(f"mesh.fsdp is {self.fsdp}, which does not divide the number of devices, {devices}.")
        return devices // self.fsdp, self.fsdp


def make_mesh(config: MeshConfig) -> Mesh:
    """A mesh of every device of every process."""
    from jax.experimental import mesh_utils

    devices = mesh_utils.create_device_mesh(config.shape(jax.device_count()), allow_split_physical_axes=True)
    return Mesh(devices, AXES, axis_types=(AxisType.Auto, AxisType.Auto))


def replicated(mesh: Mesh | AbstractMesh) -> NamedSharding:
    """The sharding that puts a whole copy on every device."""
    return NamedSharding(mesh, PartitionSpec())


def batch_sharding(mesh: Mesh | AbstractMesh) -> NamedSharding:
    """The sharding that splits a batch's rows over all devices."""
    return NamedSharding(mesh, PartitionSpec(AXES))


def weight_shardings(tree: Any, mesh: Mesh | AbstractMesh, config: MeshConfig) -> Any:
    """Split each large array along its longest axis that `fsdp` divides.

    The choice depends on shape alone, so a weight and its optimiser moments lie together.
    """

    def choose(leaf: Any) -> NamedSharding:
        axes = [axis for axis, size in enumerate(leaf.shape) if size % config.fsdp == 0]
        if config.fsdp == 1 or not axes or math.prod(leaf.shape) < config.min_shard_size:
            return replicated(mesh)
        longest = max(axes, key=lambda axis: leaf.shape[axis])
        return NamedSharding(mesh, PartitionSpec(*[None] * longest, "fsdp"))

    return jax.tree.map(choose, tree)


def whole_for_use(weights: Tree, mesh: Mesh | AbstractMesh) -> Tree:
    """Under `jit`, ask for split weights to be gathered where they are used.

    Left to itself the compiler may keep a weight split and move the activations instead, even by copying a whole
    batch to every device.
    """
    return weights if mesh.shape["fsdp"] == 1 else jax.lax.with_sharding_constraint(weights, replicated(mesh))


def place(tree: Tree, shardings: Any) -> Tree:
    """Shard over the devices a tree of arrays that every process holds whole."""

    def put(leaf: Any, sharding: NamedSharding) -> jax.Array:
        return jax.make_array_from_callback(leaf.shape, sharding, np.asarray(leaf).__getitem__)

    return jax.tree.map(put, tree, shardings)


def place_batch(rows: Tree, mesh: Mesh) -> Tree:
    """Join each process's rows into one global batch. One that is placed already stays as it is."""
    if all(getattr(leaf, "sharding", None) == batch_sharding(mesh) for leaf in jax.tree.leaves(rows)):
        return rows
    return jax.make_array_from_process_local_data(batch_sharding(mesh), rows)


def gather(tree: Tree, mesh: Mesh) -> Tree:
    """Whole NumPy copies of sharded arrays, on every process. All processes must call it."""
    return jax.tree.map(np.array, jax.device_put(tree, replicated(mesh)))
