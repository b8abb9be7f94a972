"""The PyTorch side of speed.py: aurora-model 0.2.0 or a Chronos model, each run in its own environment."""

import copy
import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from speed_cases import LEVELS, WORKLOADS, Workload, record, seconds, settings

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def load_aurora(folder: Path, compiled: bool = False) -> Any:
    """As the package's own loader does, but in eval mode. Its two hot modules can be compiled; the whole cannot."""
    import aurora
    from safetensors.torch import load_file

    model = aurora.AuroraForPrediction(aurora.AuroraConfig.from_json_file(folder / "config.json"))
    model.load_state_dict(load_file(folder / "model.safetensors"))
    model.to(DEVICE).eval()
    if compiled:
        model.model.VisionEncoder.model.compile()
        model.flow_match.net.compile()
    return model


def generate(model: Any, workload: Workload) -> None:
    """One forecast, from NumPy to NumPy."""
    arrays = {"inputs": workload.values(), **workload.tokens()}
    sizes = {"max_output_length": workload.horizon, "num_samples": workload.samples, "inference_token_len": 48}
    model.generate(**on_device(arrays), **sizes).float().cpu().numpy()


def trainer(model: Any, workload: Workload) -> Callable[[], None]:
    """One AdamW step on the package's loss, with a text for each series."""
    model = copy.deepcopy(model)  # The forecasts keep theirs in eval mode.
    parameters = [parameter for parameter in model.train().parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=1e-5)

    def step() -> None:
        values = workload.values(workload.horizon)
        arrays = {"input_ids": values[:, : workload.context], "labels": values[:, workload.context :]}
        loss = model(**on_device(arrays | workload.tokens(workload.series)), return_dict=True).loss
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        loss.item()

    return step


def quantiles(pipeline: Any, workload: Workload, batch_size: int) -> None:
    """The deciles of many series. Chronos-2 wants an axis of channels."""
    values = torch.from_numpy(workload.values())
    for batch in (values if "Bolt" in type(pipeline).__name__ else values[:, None]).split(batch_size):
        pipeline.predict_quantiles(batch, workload.horizon, LEVELS)


def best_batch_size(pipeline: Any, workload: Workload) -> int:
    """The quickest of a few, on some of the series. A size's first call is slow, so each gets three."""
    some = workload._replace(series=min(workload.series, 2048 if DEVICE == "cuda" else -(-workload.series // 8)))
    sizes = (256, 2048) if DEVICE == "cuda" else (8, 32, 64, 256)
    return min(
        (one for one in sizes if one <= max(some.series, sizes[0])),
        key=lambda one: min(seconds(lambda: quantiles(pipeline, some, one)) for _ in range(3)),
    )


def on_device(arrays: dict[str, Any]) -> dict[str, torch.Tensor]:
    """NumPy arrays as tensors."""
    return {name: torch.from_numpy(array).to(DEVICE) for name, array in arrays.items()}


def main(model: str, workloads: list[str], options: dict[str, Any], **_: Any) -> None:
    dtype = getattr(torch, options.pop("dtype"))
    if "chronos" in model:
        from chronos import BaseChronosPipeline

        pipeline = BaseChronosPipeline.from_pretrained(model, device_map=DEVICE, dtype=dtype)
        sizes = {name: best_batch_size(pipeline, WORKLOADS[name]) for name in workloads}
        record({name: functools.partial(quantiles, pipeline, WORKLOADS[name], sizes[name]) for name in workloads})
        return
    network = load_aurora(Path(model), **options)
    calls = {name: functools.partial(generate, network, WORKLOADS[name]) for name in workloads}
    with torch.autocast(DEVICE, torch.bfloat16, enabled=dtype == torch.bfloat16):
        record(calls | ({"training": trainer(network, WORKLOADS["training"])} if "training" in calls else {}))


if __name__ == "__main__":
    main(**settings())
