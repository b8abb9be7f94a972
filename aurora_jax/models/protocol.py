"""What a model supplies. Batching, sharding, tables, backtests, export and the commands are the same for all."""

import dataclasses
import functools
import itertools
import operator
import shutil
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import jax
import numpy as np
from flax import nnx
from jaxtyping import Array, Float

from aurora_jax.errors import AuroraError
from aurora_jax.files import new_folder, read_json
from aurora_jax.history import History
from aurora_jax.inference.batching import Prepared, Shape, left_pad, round_up, round_up_finely, spans, standardise
from aurora_jax.inference.engine import Compute, Engine
from aurora_jax.inference.requests import ForecastRequest, as_values, cut_context, find_floor, lowest_values
from aurora_jax.nn.layer_loop import unstack
from aurora_jax.sampling import Solver
from aurora_jax.weights.sources import CONFIG, WEIGHTS
from aurora_jax.weights.tensors import fingerprint

Capability = Literal["text", "pictures", "covariates", "channels", "samples"]

_PLACING = threading.RLock()


class Model:
    """A network with its preprocessing, ready to forecast. Several threads may forecast with it at once.

    A subclass defines `read_config`, `read_network`, and `quantiles` or `sample` or both. The other defaults suit a
    network that reads one standardised series, padded on the left with NaN, and whose config has `patch` (the patch
    length), `context` (the most steps), `width` and `levels`. docs/models.md has an example.

    Attributes:
        capabilities: What it can take, and whether it can draw samples.
        floors: Whether a history that is never negative gets no negative forecast.
        extra_states: States that `embed` gives after those of the patches.
        joint_samples: Whether a series' samples depend on each other, so that devices cannot share them out.
        source: Its name in messages and results.
        folder: Where it was loaded from.
        seen: What it was fine-tuned on.
        tuned_lengths: The `context_length` and `token_length` of its fine-tuning, which are its defaults.
    """

    capabilities: frozenset[Capability] = frozenset()
    floors: ClassVar[bool] = False
    extra_states: ClassVar[int] = 0
    joint_samples: ClassVar[bool] = False

    def __init__(
        self,
        network: Any,
        *,
        source: str = "unsaved model",
        folder: Path | None = None,
        compute: Compute | None = None,
        seen: dict[str, Any] | None = None,
    ):
        self.network, self.source, self.folder = network, source, folder
        self.compute, self.seen = compute or Compute(), seen or {}
        self.tuned_lengths: dict[str, int] = {}
        self._derived: _Derived | None = None

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.source!r})"

    # Loading and saving

    @staticmethod
    def read_config(settings: dict[str, Any]) -> Any:
        """The network's config, from what `config.json` holds. A `KeyError` is reported as a missing setting."""
        raise NotImplementedError

    @staticmethod
    def read_network(config: Any, folder: Path) -> Any:
        """An NNX module with the folder's weights, and with `config` as an attribute."""
        raise NotImplementedError

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], source: str, compute: Compute) -> Self:
        """The model in a folder, whose `config.json` holds `settings`."""
        try:
            config = cls.read_config(settings)
        except KeyError as error:
            raise AuroraError(f"{folder / CONFIG} lacks the setting {error}.") from error
        except (AuroraError, TypeError) as error:
            raise AuroraError(f"{folder / CONFIG}: {error}") from error
        return cls(cls.read_network(config, folder), source=source, folder=folder, compute=compute)

    def settings(self) -> dict[str, Any]:
        """What `read_config` takes."""
        return read_json(self._files() / CONFIG, "a model folder")

    def save(self, folder: str | Path) -> None:
        """Copy the files that the model was loaded from to a new folder."""
        if self.load(self._files(), self.settings(), self.source, self.compute).fingerprint != self.fingerprint:
            raise AuroraError(f"The weights of {self.source!r} were edited, and only Aurora models can save edits.")
        with new_folder(folder) as draft:
            for name in CONFIG, WEIGHTS:
                shutil.copyfile(self._files() / name, draft / name)

    def _files(self) -> Path:
        if self.folder is None:
            raise AuroraError(f"The model {self.source!r} was not loaded from files, so it cannot be written.")
        return self.folder

    # Preprocessing, on the host

    @property
    def config(self) -> Any:
        """The network's sizes."""
        return self.network.config

    @property
    def levels(self) -> Sequence[float]:
        """The levels that `quantiles` gives, ascending. With none, quantiles are taken from samples."""
        return self.config.levels

    @property
    def noise_columns(self) -> int:
        """How many values of noise `sample` takes for each future patch."""
        return self.config.patch

    def lengths(
        self, history: History, horizon: int, context_length: int | None, patch_length: int | None
    ) -> tuple[int, int]:
        """The context length and the patch length for a checked history, given the caller's wishes."""
        if patch_length not in (None, self.config.patch):
            raise AuroraError(f"{self.source!r} has patches of {self.config.patch} steps, so leave token_length out.")
        return min(context_length or self.config.context, self.config.context), self.config.patch

    def plan(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[ForecastRequest]:
        """Check the histories and make their requests."""
        checked, rows = list(histories), [history.values for history in histories]
        lowest = [value for some in spans(len(rows)) for value in lowest_values(rows[some])]
        for index in np.flatnonzero(np.isnan(lowest)).tolist():
            name = repr(checked[index].name) if checked[index].name else str(index)
            if (values := as_values(rows[index], name)) is not rows[index]:
                checked[index] = dataclasses.replace(checked[index], values=values)
        requests, lengths = [], self.all_lengths(checked, horizon, context_length, patch_length)
        for index, (history, own) in enumerate(zip(checked, lengths, strict=True)):
            floor = find_floor(history.values, lowest[index]) if self.floors else None
            for request in self.requests(history, horizon, *own):
                request.series, request.name, request.floor = index, history.name or None, floor
                requests.append(request)
        return requests

    def all_lengths(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[tuple[int, int]]:
        """`lengths` for each history. A model that searches their values can do that for all at once."""
        return [self.lengths(history, horizon, context_length, patch_length) for history in histories]

    def requests(self, history: History, horizon: int, context_length: int, patch_length: int) -> list[ForecastRequest]:
        """The requests for one checked history: nearly always one."""
        return [
            cut_context(history.values, horizon, patch_length, context_length, skip_gap=False, season=history.season)
        ]

    def join(self, requests: Sequence[ForecastRequest], size: int) -> list[ForecastRequest]:
        """For a model that takes "channels": merge neighbouring requests until each has `size` rows or more."""
        raise NotImplementedError

    def shape(self, request: ForecastRequest) -> Shape:
        """The size to which a request is padded. Few sizes mean few compilations."""
        return Shape(max(round_up_finely(request.patches), 4), round_up_finely(request.future))

    def roomy_shape(self, request: ForecastRequest) -> Shape:
        """The shape in a batch of a few requests. A generous one spares a server's next request a compilation."""
        return self.shape(request)

    def snug_shape(self, request: ForecastRequest) -> Shape:
        """The shape for very many requests, where padding costs more than compiling: at most an eighth is added."""
        shape, step = self.shape(request), max(round_up(request.patches) // 16, 2)
        return shape._replace(patches=min(shape.patches, request.patches + -request.patches % step))

    def row_size(self, shape: Shape, samples: int) -> int:
        """About how many values one request has in the network's widest activation. This sets the batch size."""
        return (4 * shape.patches + max(samples, 4) * shape.future) * self.config.width

    def prepare(self, requests: Sequence[ForecastRequest], shape: Shape) -> Prepared:
        """The inputs of the pure functions, with a row for each request."""
        return standardise(left_pad([one.values for one in requests], shape.patches * requests[0].patch_length))

    def complete(self, inputs: Any) -> Any:
        """Add to a batch's inputs, on the devices, what is too large to send there."""
        return inputs

    # Pure functions, on the devices. No row may depend on another, or on how much padding it has.

    @staticmethod
    def quantiles(network: Any, inputs: Any, shape: Shape) -> Float[Array, "rows *channels outputs steps"]:
        """The mean and then the quantiles at `levels`, for `shape.future` patches."""
        raise NotImplementedError

    @staticmethod
    def sample(
        network: Any, inputs: Any, noise: Float[Array, "rows samples future columns"], solver: Solver, chunk: int
    ) -> Float[Array, "rows samples steps"]:
        """A path for each draw of standard normal noise, with at most `chunk` of a row's in the flow at once."""
        raise NotImplementedError

    @staticmethod
    def embed(network: Any, inputs: Any, shape: Shape) -> Float[Array, "rows *channels states width"]:
        """The state of each patch of the context, and then any `extra_states`."""
        raise AuroraError("This model gives no embeddings.")

    # The weights

    def forecasting_network(self, portable: bool = False) -> Any:
        """The network as the devices run it. It may be a copy that is rearranged for speed.

        A `portable` one uses nothing that only these devices have.
        """
        on_cpu = (self.compute.devices or jax.local_devices())[0].platform == "cpu"
        return unstack(self.network) if on_cpu and not portable else self.network

    @property
    def engine(self) -> Engine:
        """The weights on the devices. They are placed at the first forecast, and again if the network has changed."""
        return self._derive("engine", lambda: Engine(self.forecasting_network(), self.compute))

    @property
    def fingerprint(self) -> str:
        """A SHA-256 that identifies the weights as they are now."""
        return self._derive("fingerprint", functools.partial(fingerprint, self.network))

    def _derive(self, name: str, make: Callable[[], Any]) -> Any:
        derived = self._derived
        if derived and name in derived.values and derived.describes(self.network):
            return derived.values[name]
        with _PLACING:  # or each of a server's first requests would make its own copy of the weights
            if not (self._derived and self._derived.describes(self.network)):
                self._derived = _Derived(self.network)
            if name not in self._derived.values:
                self._derived.values[name] = make()
            return self._derived.values[name]


class _Derived:
    """Values that were worked out from a network, and every object that it then held."""

    def __init__(self, network: nnx.Module):
        nodes = [node for _, node in nnx.iter_graph(network)]
        self._modules = [node for node in nodes if isinstance(node, nnx.Module)]
        self._attributes = [vars(module).values() for module in self._modules]  # views, which follow any edit
        self._variables = [node for node in nodes if isinstance(node, nnx.Variable)]
        self._held = self._contents(network)
        self.values: dict[str, Any] = {}

    def describes(self, network: nnx.Module) -> bool:
        contents = self._contents(network)
        return len(contents) == len(self._held) and all(map(operator.is_, contents, self._held))

    def _contents(self, network: nnx.Module) -> list[Any]:
        values = map(nnx.Variable.get_raw_value, self._variables)
        return [network, *map(type, self._modules), *itertools.chain(*self._attributes), *values]
