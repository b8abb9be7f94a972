"""Aurora behind the model protocol, and the PyTorch package's `generate` with NumPy in and out."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from aurora_jax import sampling
from aurora_jax.config import MINILM, AuroraConfig
from aurora_jax.errors import AuroraError, strict_keywords
from aurora_jax.files import check_version
from aurora_jax.history import History
from aurora_jax.inference import results
from aurora_jax.inference.batching import Decoder, Prepared, Shape, round_up, round_up_finely
from aurora_jax.inference.engine import Compute
from aurora_jax.inference.requests import MAX_HORIZON, MAX_PATCH_LENGTH, MAX_SAMPLES, ForecastRequest, from_first_known
from aurora_jax.inference.streaming import Sampler
from aurora_jax.models.aurora import arguments
from aurora_jax.models.aurora.loading import folder as folders
from aurora_jax.models.aurora.preprocessing import lengths
from aurora_jax.models.aurora.preprocessing.collate import collate
from aurora_jax.models.aurora.preprocessing.sparse import steady_mean
from aurora_jax.models.aurora.preprocessing.standard import StandardBatch
from aurora_jax.models.aurora.published import published_requests
from aurora_jax.models.aurora.reader.effects import Effect, read_effects
from aurora_jax.models.aurora.reader.statements import TextReader
from aurora_jax.models.aurora.text import TextEncoder
from aurora_jax.models.protocol import Model
from aurora_jax.nn import AuroraNetwork, Inputs
from aurora_jax.nn.fuse_qkv import fuse_qkv
from aurora_jax.nn.quantiles import LEVELS
from aurora_jax.settings import check_count, convert
from aurora_jax.weights.sources import CONFIG, TOKENIZER, WEIGHTS, fetch

if TYPE_CHECKING:
    from transformers import PreTrainedTokenizerBase

_LEAST_PATCHES = 16
_ROOMY_FUTURES = (3, 6, 10, 16)  # a step more than the usual horizons, of 1, 2, 4 or 7 patches, still fits
_ROOMY_PATCHES, _USUAL_PATCH = 48, 12  # enough for a short history, with the patches of any horizon of hourly data

_draw_images = jax.jit(jax.default_matmul_precision("highest")(Inputs.drawn), static_argnums=1)


class Aurora(Model):
    """An Aurora network with its tokenizer, ready to forecast. Several threads may forecast with it at once.

    Example:
        >>> model = Aurora(AuroraNetwork(PRESETS["tiny"], nnx.Rngs(0)))
        >>> samples = model.generate(np.sin(np.arange(200))[None], num_samples=4)

    Attributes:
        text_encoder: None if the network has not learned from text.
        reader: With `text_reader`, text goes to this and acts on the forecast. Otherwise it goes to the network.
    """

    capabilities = frozenset({"text", "pictures", "samples"})
    floors = True
    read_config = staticmethod(folders.read_config)
    read_network = staticmethod(folders.read_network)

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
        parts = {"text": text or text_reader, "pictures": config.vision}
        self.capabilities -= {name for name, part in parts.items() if not part}

    @classmethod
    def load(cls, folder: Path, settings: dict[str, Any], source: str, compute: Compute) -> Self:
        if settings.get("format") == folders.FORMAT:
            check_version(folder / CONFIG, settings.get("format_version"), folders.FORMAT_VERSION)
        network = super().load(folder, settings, source, compute).network
        reader = convert(bool, settings.get("text_reader", False), f"{folder / CONFIG}: text_reader")
        model = cls(network, text_reader=reader, source=source, folder=folder, compute=compute)
        model.seen, model.tuned_lengths = folders.read_tuning(folder)
        return model

    def settings(self) -> dict[str, Any]:
        return folders.write_config(self.config) | ({"text_reader": True} if self.reader else {})

    def save(self, folder: str | Path, layout: Literal["jax", "torch"] = "jax", *, text_tower: bool = False) -> None:
        """Write a new model folder. It reads text offline if the network keeps its text tower, or with `text_tower`."""
        encoder, tower = self.reader.encoder if self.reader else self.text_encoder, None
        if encoder and not encoder.config.stored and (text_tower or Path(encoder.config.source).name == folders.TOWER):
            tower = fetch(encoder.config.source, WEIGHTS, *TOKENIZER, advice="It is this model's text tower.")
        tokenizer = encoder.tokenizer_folder if encoder and encoder.config.stored else None
        extras = {"text_reader": bool(self.reader), "seen": self.seen, "lengths": self.tuned_lengths}
        folders.write_folder(self.network, folder, tokenizer, layout, extras, tower)

    @property
    def config(self) -> AuroraConfig:
        """The network's sizes."""
        return self.network.config

    @property
    def levels(self) -> Sequence[float]:
        return LEVELS if self.config.head == "quantiles" else ()

    @property
    def noise_columns(self) -> int:
        return self.config.token_len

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

    def lengths(
        self, history: History, horizon: int, context_length: int | None, patch_length: int | None
    ) -> tuple[int, int]:
        return self.all_lengths([history], horizon, context_length, patch_length)[0]

    def all_lengths(
        self, histories: Sequence[History], horizon: int, context_length: int | None, patch_length: int | None
    ) -> list[tuple[int, int]]:
        return lengths.choose_lengths(histories, horizon, context_length, patch_length, self.config)

    def requests(self, history: History, horizon: int, context_length: int, patch_length: int) -> list[ForecastRequest]:
        requests = lengths.cut_requests(history, horizon, context_length, patch_length, self.config)
        if history.text and history.text.strip():
            for request in requests:
                request.text = functools.partial(self.require_text().tokenize, history.text)
        return requests

    def shape(self, request: ForecastRequest) -> Shape:
        config, patches, future = self.config, max(request.patches, _LEAST_PATCHES), request.future
        if config.transformer == "pre_norm":
            padded = min(round_up_finely(patches), config.context_patches), min(round_up(future), config.future_patches)
        else:
            padded = round_up(patches), round_up(future) if future <= 16 else future + -future % 8
        exact = request.extra or request.patch_length > config.token_len
        return Shape(*padded, (request.text is not None, request.patch_length if exact else 0))

    def roomy_shape(self, request: ForecastRequest) -> Shape:
        config, shape = self.config, self.shape(request)
        future = next((size for size in _ROOMY_FUTURES if size >= request.future), shape.future)
        if config.transformer == "pre_norm":  # whose patch length, and so their number, follows the horizon
            short = len(request.values) <= _ROOMY_PATCHES * min(request.patch_length, _USUAL_PATCH)
            patches = min(_ROOMY_PATCHES, config.context_patches) if short else config.context_patches
            return shape._replace(patches=patches, future=min(future, config.future_patches))
        return shape._replace(future=future)

    def row_size(self, shape: Shape, samples: int) -> int:
        config, vision = self.config, self.config.vision
        in_flow = samples if config.head == "quantiles" else max(samples, 8 * config.flow_blocks) * shape.future
        return (
            (in_flow + shape.patches) * config.width
            + ((vision.image_size // vision.patch_size) ** 2 * vision.mlp_width if vision else 0)
            + config.heads * (shape.patches + shape.future) ** 2
        )

    def prepare(self, requests: Sequence[ForecastRequest], shape: Shape) -> Prepared:
        """A request's `extra` may hold another function in the place of `collate`."""
        config, first = self.config, requests[0]
        contexts = [one.values if one.extra else from_first_known(one.values) for one in requests]
        long = first.patch_length > config.token_len
        batch = (first.extra or collate)(
            contexts, [one.patch_length for one in requests], shape.patches, config, exact=long
        )
        inputs = batch.inputs
        if first.picture:
            inputs = inputs._replace(image=np.stack([one.picture() for one in requests if one.picture]))
        if first.text:
            inputs = inputs._replace(text=self.require_text().encode([one.text() for one in requests if one.text]))

        def decoder(samples: int) -> Decoder:
            return batch.decoder(samples, shape.future, [one.rng_seed() for one in requests] if long else None)

        mean = np.full(len(requests), np.nan)
        for row in np.flatnonzero((batch.loc == 0) & (config.head == "quantiles")).tolist():
            mean[row] = steady_mean(contexts[row], requests[row].patch_length)
        return Prepared(inputs, batch.loc, batch.scale, decoder, mean)

    def complete(self, inputs: Inputs) -> Inputs:
        """Where patches may be long, a program of its own draws images, or the network's would depend on the length."""
        if self.config.head == "quantiles":
            return inputs
        return _draw_images(inputs._replace(text=None), self.config.image_size)._replace(text=inputs.text)

    @staticmethod
    def quantiles(network: AuroraNetwork, inputs: Inputs, shape: Shape) -> Float[Array, "rows outputs columns"]:
        return sampling.quantiles(network, inputs, shape.future).reshape(jnp.shape(inputs.mask)[0], 1 + len(LEVELS), -1)

    @staticmethod
    def sample(
        network: AuroraNetwork, inputs: Inputs, noise: Array, solver: sampling.Solver, chunk: int
    ) -> Float[Array, "rows samples columns"]:
        return sampling.sample(network, inputs, noise, solver, chunk=chunk).reshape(*noise.shape[:2], -1)

    @staticmethod
    def embed(network: AuroraNetwork, inputs: Inputs, shape: Shape) -> Float[Array, "rows patches width"]:
        return network(inputs, future=1).history

    def forecasting_network(self, portable: bool = False) -> AuroraNetwork:
        """cuDNN's attention takes half precision only, heads of a multiple of 8 up to 128, and Ampere or later."""
        vision, device = self.config.vision, (self.compute.devices or jax.local_devices())[0]
        depth = vision.width // vision.heads if vision else 1
        suitable = not portable and self.compute.dtype == "bfloat16" and depth % 8 == 0 and depth <= 128
        flash = suitable and "cuda" in device.client.platform_version and float(device.compute_capability) >= 8
        return fuse_qkv(self.network, "cudnn" if flash else None)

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
        if (config.head, config.transformer) != ("flow", "paper") and (as_published or not revin):
            raise AuroraError(f"as_published and revin=False are for the paper's design, which {self.source!r} lacks.")

        rows, sampler = arguments.histories(inputs), Sampler(num_samples, self.compute.solver, self.compute.flow_steps)
        if text_input_ids is None and (text_attention_mask is not None or text_token_type_ids is not None):
            raise AuroraError("text_attention_mask and text_token_type_ids need text_input_ids.")
        if text_input_ids is not None and text_inputs is not None:
            raise AuroraError("Give text_inputs or text_input_ids, not both.")
        given = text_input_ids, text_attention_mask, text_token_type_ids
        effects: dict[int, Effect] = {}
        if self.reader and not as_published and (text_inputs is not None or text_input_ids is not None):
            words = arguments.for_each(arguments.words(text_inputs, given, self.reader.encoder), len(rows), "texts")
            histories = [History(row, text=text) for row, text in zip(rows, words, strict=True)]
            _, effects = read_effects(self.reader, histories, horizon)
            text_inputs = text_input_ids = None
        if as_published:
            sampler = Sampler(num_samples, "published", config.published_steps)
            requests = [*map(lengths.check_size, published_requests(rows, horizon, length, config, revin))]
        else:
            requests = self.plan([History(row) for row in rows], horizon, max(map(len, rows)), length)
        future = max(request.future for request in requests)
        noises = arguments.noises(noise, (len(rows), num_samples, future, config.token_len))

        if text_input_ids is None:
            texts = arguments.strings(text_inputs, self.require_text, max_text_token_length, as_published)
        else:
            self.require_text()
            texts = arguments.tokenized(*given)
        texts = arguments.for_each(texts, len(rows), "texts")
        if vision_inputs is not None and not config.vision:
            raise AuroraError(f"The model {self.source!r} has no vision tower, so it cannot use pictures.")
        images = arguments.for_each(
            arguments.images(vision_inputs, config.image_size, as_published), len(rows), "pictures"
        )

        unscaled = functools.partial(StandardBatch, standardise=False)
        for request in requests:
            row = cast(int, request.series)
            request.text, request.picture, request.noise = texts[row], images[row], noises[row]
            request.seed, request.floor = seed, None
            if as_published and noise is None:
                request.noise = request.normal(num_samples, future, config.token_len)
            if not (revin or as_published):
                request.extra = unscaled
        samples = results.forecast(self, requests, sampler, (len(rows), horizon))
        for row, effect in effects.items():
            samples[row] = effect.on_samples(samples[row], floor=False)
        return samples
