"""Record chronos-forecasting's training losses and gradients on the tiny checkpoints, and a LoRA folder from its `fit`.

Run it where chronos-forecasting and peft are installed, to renew what tests/backbones/test_training.py compares with.
"""

import json
import shutil
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
from backbone_cases import BOLT, DECILES, FOLDER, histories, source, training_windows
from chronos import Chronos2Pipeline, ChronosBoltPipeline
from record_backbones import tensor

LORA, NO_CARD = FOLDER / "tiny_chronos2_lora", shutil.ignore_patterns("README.md")


def gradients(name, folder, covariates):
    """Without dropout, which has no counterpart that could be compared."""
    model = (ChronosBoltPipeline if folder == BOLT else Chronos2Pipeline).from_pretrained(str(folder)).model.eval()
    context, future = training_windows(covariates)
    groups, rows = np.indices(context.shape[:2]).reshape(2, -1, 1)
    context, future = tensor(context).flatten(0, 1), tensor(future).flatten(0, 1)
    if folder == BOLT:
        loss = model(context, target=future).loss
    else:
        known = torch.where(torch.tensor(rows == 3), future, torch.nan)
        options = {"group_ids": torch.tensor(groups[:, 0]), "future_covariates": known, "num_output_patches": 3}
        loss = model(context, future_target=future, **options).loss
    loss.backward()
    found = {f"{name}/{key}": weight.grad for key, weight in model.named_parameters() if weight.grad is not None}
    return found | {f"{name}/loss": loss.detach()}


def write_lora(folder):
    """Write what Chronos's own `fit` saves, and return its pipeline."""
    pipeline = Chronos2Pipeline.from_pretrained(str(source("chronos2", "tiny")))
    with tempfile.TemporaryDirectory() as scratch:
        options = {"finetune_mode": "lora", "num_steps": 3, "batch_size": 4, "learning_rate": 0.02}
        tuned = pipeline.fit([tensor(histories("tiny", 10)[-1])], 8, output_dir=scratch, **options)
        shutil.copytree(Path(scratch, "finetuned-ckpt"), folder, dirs_exist_ok=True, ignore=NO_CARD)
    return tuned


def lora():
    tuned, file = write_lora(LORA), LORA / "adapter_config.json"
    settings = json.loads(file.read_text()) | {"base_model_name_or_path": "tiny_chronos2"}  # from the folder above
    file.write_text(json.dumps(settings, indent=2) + "\n")
    tuned.model.eval()
    return tuned.predict_quantiles([tensor(histories("tiny", 10)[2])], 10, DECILES)[0][0].reshape(10, -1)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    results = gradients("bolt", BOLT, False) | {"lora": lora()}
    for name, covariates in ("chronos2", False), ("covariates", True):
        results |= gradients(name, source("chronos2", "tiny"), covariates)
    np.savez_compressed(FOLDER / "training.npz", **{key: np.float32(value) for key, value in results.items()})
