"""What the two Aurora designs share behind the model protocol: the folder, the text towers and `generate`."""

import dataclasses
import pkgutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, cast

import jax
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from aurora_jax import sampling
from aurora_jax.adjust.events import Events
from aurora_jax.adjust.protocol import Outputs, adjusted, warn_of
from aurora_jax.adjust.reader.notes import ReadNotes
from aurora_jax.adjust.reader.statements import TextReader
from aurora_jax.config import MINILM, AuroraConfig
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.files import check_version
from aurora_jax.history import History
from aurora_jax.inference.engine import Compute
from aurora_jax.inference.long_paths import draw_paths
from aurora_jax.inference.requests import MAX_HORIZON, MAX_PATCH_LENGTH, MAX_SAMPLES, ForecastRequest, Shape
from aurora_jax.inference.results import Result
from aurora_jax.inference.streaming import Sampler, stream
from aurora_jax.models.aurora import arguments, objective
from aurora_jax.models.aurora.batcher import AuroraBatcher, check_size
from aurora_jax.models.aurora.loading import folder as folders
from aurora_jax.models.aurora.published import published_requests
from aurora_jax.models.protocol import Model
from aurora_jax.nn import AuroraNetwork, Inputs
from aurora_jax.nn.forecasting import forecasting_copy
from aurora_jax.settings import check_count, convert
from aurora_jax.text_encoder import TextEncoder
from aurora_jax.weights.sources import CONFIG, TOKENIZER, WEIGHT_FILES, fetch

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_DESIGNS = {"flow": "aurora_jax.models.aurora.paper:PaperAurora", "quantiles": "aurora_jax.models.mini2.model:Mini2"}


def design(config: AuroraConfig) -> "type[Aurora]":
    """The class for a network with this config's head."""
    return pkgutil.resolve_name(_DESIGNS[config.head])


class Aurora(Model):
    """An Aurora network with its tokenizer, ready to forecast. Several threads may forecast with it at once.

    Calling it gives a `PaperAurora` or a `Mini2`, as suits the network.

    Example:
        >>> model = Aurora(AuroraNetwork(PRESETS["tiny"], nnx.Rngs(0)))
        >>> samples = model.generate(np.sin(np.arange(200))[None], num_samples=4)

    Attributes:
        text_encoder: None if the network has not learned from text.
        reader: With `text_reader`, text goes to this and never to the network, and its tower can be saved with it.
    """

    capabilities = frozenset({"text", "pictures", "samples"})
    Batcher: ClassVar[type[AuroraBatcher]]
    read_config = staticmethod(folders.read_config)
    read_network = staticmethod(folders.read_network)

    def __new__(cls, network: AuroraNetwork | None = None, **options: Any) -> Self:
        return object.__new__(cast(Any, design(network.config)) if cls is Aurora and network else cls)

    def __init__(self, network: AuroraNetwork, *, text_reader: bool = False, **options: Any):
        super().__init__(network, **options)
        config, text, self.text_encoder, self.reader = network.config, network.config.text, None, None
        if text_reader and text not in (None, MINILM):
            raise AuroraError(f"text_reader needs the text tower {MINILM.source}, and {self.source!r} has another.")
        if text or text_reader:
            tower, own = network.bert if text and text.stored else None, self.folder and self.folder / folders.TOWER
            source = dataclasses.replace(text or MINILM, source=str(own)) if own and own.is_dir() else text or MINILM
            encoder = TextEncoder(source, tower, self.folder)
            self.text_encoder, self.reader = encoder if text else None, TextReader(encoder) if text_reader else None
        parts = {"text": text and not text_reader, "pictures": config.vision}
        self.capabilities -= {name for name, part in parts.items() if not part}

    @classmethod
    def _checked_config(cls, folder: Path, settings: dict[str, Any]) -> Any:
        if settings.get("format") == folders.FORMAT:
            check_version(folder / CONFIG, settings.get("format_version"), folders.FORMAT_VERSION)
        return super()._checked_config(folder, settings)

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], source: str, compute: Compute) -> Self:
        network = cls.read_network(cls._checked_config(folder, settings), folder)
        reader = convert(bool, settings.get("text_reader", False), f"{folder / CONFIG}: text_reader")
        model = cls(network, text_reader=reader, source=source, folder=folder, compute=compute)
        model._read_tuning(settings)
        return model

    def settings(self) -> dict[str, Any]:
        return folders.write_config(self.config) | ({"text_reader": True} if self.reader else {})

    def save(self, folder: str | Path, layout: Literal["jax", "torch"] = "jax", *, text_tower: bool = False) -> None:
        """Write a new model folder. It reads text offline if the network keeps its text tower, or with `text_tower`."""
        encoder, copies = self.reader.encoder if self.reader else self.text_encoder, {}
        if encoder and encoder.config.stored:
            copies = {file.name: file for name in TOKENIZER for file in encoder.tokenizer_folder.glob(name)}
        elif encoder and (text_tower or Path(encoder.config.source).name == folders.TOWER):
            names = *WEIGHT_FILES, *TOKENIZER
            tower = fetch(encoder.config.source, *names, advice="It is this model's text tower.")
            copies = {f"{folders.TOWER}/{file.name}": file for name in names for file in tower.glob(name)}
        extras = {"text_reader": bool(self.reader), "seen": self.seen, "lengths": self.tuned_lengths}
        folders.write_folder(self.network, folder, layout, extras, copies)

    @property
    def config(self) -> AuroraConfig:
        """The network's sizes."""
        return self.network.config

    @property
    def batcher(self) -> AuroraBatcher:
        batcher = self.Batcher(self.config)
        batcher.text_encoder = self.text_encoder
        return batcher

    @property
    def tokenizer(self) -> "PreTrainedTokenizerBase":
        """A transformers tokenizer, loaded on first use."""
        return (self.reader.encoder if self.reader else self.require_text()).tokenizer

    def require_text(self) -> TextEncoder:
        """The text encoder, or an error if there is none."""
        if self.text_encoder is None and self.reader:
            raise AuroraError(
                f"Text acts on the forecasts of {self.source!r}, not on its network, so leave it out here."
            )
        if self.text_encoder is None:
            raise AuroraError(f"The model {self.source!r} has not learned from text, so it cannot use any.")
        return self.text_encoder

    @staticmethod
    def sample(
        network: AuroraNetwork, inputs: Inputs, noise: Array, solver: sampling.Solver, chunk: int
    ) -> Float[Array, "rows samples columns"]:
        return sampling.sample(network, inputs, noise, solver, chunk=chunk).reshape(*noise.shape[:2], -1)

    @staticmethod
    def embed(network: AuroraNetwork, inputs: Inputs, shape: Shape) -> Float[Array, "rows patches width"]:
        return network(inputs, future=1).history

    @classmethod
    def loss(cls, network: Any, batch: Any, key: PRNGKeyArray, *, train: bool) -> tuple[Array, dict[str, Array]]:
        """Fine-tuning's loss on an `objective.Batch`. Validation scores real forecasts."""
        if train:
            return objective.loss(network, batch, key, objective.FINETUNING)
        return objective.forecast_crps(network, batch, key), {}

    def forecasting_network(self, portable: bool = False) -> AuroraNetwork:
        """cuDNN's attention takes half precision only, heads of a multiple of 8 up to 128, and Ampere or later."""
        vision, device = self.config.vision, (self.compute.devices or jax.local_devices())[0]
        depth = vision.width // vision.heads if vision else 1
        suitable = not portable and self.compute.dtype == "bfloat16" and depth % 8 == 0 and depth <= 128
        flash = suitable and "cuda" in device.client.platform_version and float(device.compute_capability) >= 8
        return forecasting_copy(self.network, "cudnn" if flash else None)

    @strict_keywords
    def generate(
        self,
        inputs: Any,
        text_inputs: str | Sequence[str | None] | None = None,
        text_input_ids: Any = None,
        text_attention_mask: Any = None,
        text_token_type_ids: Any = None,
        vision_inputs: Any = None,
        max_output_length: int = 96,
        num_samples: int | None = None,
        inference_token_len: int = 48,
        max_text_token_length: int = 125,
        revin: bool = True,
        seed: int = 0,
        noise: Any = None,
        as_published: bool = False,
    ) -> Float[np.ndarray, "batch samples horizon"]:
        """Sample the future of each series, in float64 and in the data's units.

        Args:
            inputs: Histories, as (batch, length) or a list of rows of any lengths. NaN marks a missing value.
            text_inputs: One string for all series, or one for each. None or a blank string means no text.
            text_input_ids: Text as `tokenizer` gives it, in place of `text_inputs`: one row, or one for each series.
            text_attention_mask: By default, every token that is not padding.
            text_token_type_ids: By default, zeros.
            vision_inputs: A picture, or one for each series, in place of the period image.
            max_output_length: The horizon.
            num_samples: By default 100, or as many as `noise` holds.
            inference_token_len: Steps in a token. A whole number of the series' periods works best.
            max_text_token_length: Strings are cut and padded to this many tokens.
            revin: Whether to standardise each history. Turn it off only for data that is standardised already.
            seed: Chooses the noise. Each row's depends on its own values, and not on its place in the batch.
            noise: (batch, samples, future tokens, 48), in place of drawn noise.
            as_published: Give the PyTorch package's numbers, flaws included.
        """
        config, horizon, length = self.config, max_output_length, inference_token_len
        check_count("max_output_length", horizon, MAX_HORIZON)
        check_count("inference_token_len", length, MAX_PATCH_LENGTH)
        check_count("max_text_token_length", max_text_token_length, getattr(config.text, "positions", None), least=3)
        convert(int, seed, "seed")
        if num_samples is None:
            num_samples = np.shape(noise)[1] if np.ndim(noise) == 4 else 100
        check_count("num_samples", num_samples, MAX_SAMPLES)
        if (self.levels or config.has_positions) and (as_published or not revin):
            raise AuroraError(f"as_published and revin=False are for the paper's design, which {self.source!r} lacks.")
        if text_input_ids is None and (text_attention_mask is not None or text_token_type_ids is not None):
            raise AuroraError("text_attention_mask and text_token_type_ids need text_input_ids.")
        if text_input_ids is not None and text_inputs is not None:
            raise AuroraError("Give text_inputs or text_input_ids, not both.")
        if vision_inputs is not None and not config.vision:
            raise AuroraError(f"The model {self.source!r} has no vision tower, so it cannot use pictures.")

        rows, tokens = arguments.histories(inputs), (text_input_ids, text_attention_mask, text_token_type_ids)
        reader = None if as_published else self.reader
        notes: list[Any] = [None]
        texts: list[Any] = [None]
        if reader:
            notes = arguments.words(text_inputs, tokens, reader.encoder)
        elif text_input_ids is None:
            texts = arguments.strings(text_inputs, self.require_text, max_text_token_length, as_published)
        else:
            self.require_text()
            texts = arguments.tokenized(*tokens)
        notes, texts = (arguments.for_each(given, len(rows), "texts") for given in (notes, texts))
        images = arguments.images(vision_inputs, config.image_size, as_published)
        images = arguments.for_each(images, len(rows), "pictures")
        sampler = Sampler(self.sample, num_samples, self.compute.solver, self.compute.flow_steps)
        if as_published:
            sampler = dataclasses.replace(sampler, solver="published", flow_steps=config.published_steps)

        def forecast(requests: Sequence[ForecastRequest], levels: Sequence[float] | None) -> np.ndarray:
            result = Result(len(rows), horizon, levels or sampler.samples, self.levels)
            function: Any = self.quantiles if levels else sampler
            return result.gather(stream(self.engine, self.batcher, requests, function, finish=result.finish))

        def draw(histories: Sequence[History]) -> Outputs:
            if as_published:
                requests = [*map(check_size, published_requests(rows, horizon, length, config, revin))]
            else:
                requests = self.batcher.plan(histories, horizon, max(map(len, rows)), length)
            future = max(request.future for request in requests)
            noises = arguments.noises(noise, (len(rows), sampler.samples, future, config.token_len))
            for request in requests:
                row = cast(int, request.series)
                request.text, request.picture, request.noise = texts[row], images[row], noises[row]
                request.seed, request.standardise = seed, revin
                if as_published and noise is None:
                    request.noise = request.normal(sampler.samples, future, config.token_len)
            return Outputs(draw_paths(requests, self.levels, forecast))

        histories = [History(row, text=note) for row, note in zip(rows, notes, strict=True)]
        outputs = adjusted([Events(ReadNotes(reader))] if reader else [], histories, horizon, draw)
        warn_of(outputs.findings, histories)
        return outputs.values
