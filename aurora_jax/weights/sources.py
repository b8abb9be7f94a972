"""From a model source (a shipped model, a folder or a Hub id) to files on disk."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aurora_jax.errors import AuroraError

DEFAULT_MODEL = "mini-2"
SHIPPED = (DEFAULT_MODEL, "mini")
CONFIG = "config.json"
WEIGHTS = "model.safetensors"
SHARDS = "model*-of-*.safetensors"
WEIGHT_FILES = (WEIGHTS, f"{WEIGHTS}.index.json", SHARDS)
"""Patterns for the weights: one file, or an index and the shards that it lists."""
LORA_CONFIG, LORA_WEIGHTS = "adapter_config.json", "adapter_model.safetensors"
TOKENIZER = ("tokenizer.json", "vocab.txt", "tokenizer_config.json")

_QUIET_SECONDS = 2
_SHIPPED = Path(__file__).parents[1] / "pretrained"
READER = _SHIPPED / "reader" / WEIGHTS
_ALTERNATIVES = "Use 'mini-2' or 'mini', which ship with the package, or a model folder."
_OTHER_FOLDERS = {
    "run.json": "a training run. Its result is in model/, and training.pretrain.load_latest reads a checkpoint",
    "export.json": "an export. Run it with aurora_jax.export.ExportedForecaster",
    "adapter.json": "an adapter. Use cora-jax or CoraPipeline",
}


def locate(source: str | Path, revision: str | None = None, check: Callable[[Path], Any] | None = None) -> Path:
    """The folder of a model source, downloaded if it is on the Hub.

    Args:
        revision: A Hub repository's branch, tag or commit. A source `owner/name@revision` says the same.
        check: Is given a folder with the repository's config, and may refuse it before the weights are downloaded.
    """
    if not isinstance(source, str | os.PathLike):
        raise AuroraError(f"Name the model as 'mini-2', a folder or a Hub id, not as {source!r}.")
    folder = Path(source).expanduser()
    if revision is not None and (source in SHIPPED or folder.exists() or "@" in str(source)):
        raise AuroraError(f"revision applies only to a Hub id of the form owner/name, not to {str(source)!r}.")
    if source in SHIPPED:
        return _SHIPPED / source
    if folder.is_dir():
        for name, cause in () if (folder / CONFIG).exists() else _OTHER_FOLDERS.items():
            if (folder / name).exists():
                raise AuroraError(f"{source} is not a model folder but {cause}.")
        return folder
    if folder.is_file():
        raise AuroraError(f"{source} is a file. Give the folder that holds {CONFIG} and {WEIGHTS}.")
    if not isinstance(source, str) or not re.fullmatch(r"\w[\w.-]*/[\w.-]+(@\S+)?", source):
        raise AuroraError(f"There is no folder {str(source)!r}, and it is not a Hub id (owner/name). {_ALTERNATIVES}")
    (repository, _, named), advice = source.partition("@"), f"No folder has that name either. {_ALTERNATIVES}"
    revision = named or revision
    if check:
        check(folder := fetch(repository, CONFIG, LORA_CONFIG, revision=revision, advice=advice))
        revision = folder.name  # the commit, so that the weights belong to the config that was checked
    files = CONFIG, *WEIGHT_FILES, *TOKENIZER, LORA_CONFIG, LORA_WEIGHTS
    return fetch(repository, *files, revision=revision, advice=advice)


def fetch(repository: str, *files: str, revision: str | None = None, advice: str) -> Path:
    """A folder with those of `files` that a Hub repository has, cached by the Hub's client. A folder is its own."""
    if Path(repository).is_dir():
        return Path(repository)
    from huggingface_hub import constants, errors, snapshot_download, utils

    class SlowDownloads(utils.tqdm):
        """The client's own bar also counts files that are in its cache, and writes to a log as to a terminal."""

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **{"disable": None, **options, "delay": _QUIET_SECONDS})

    try:
        return Path(
            snapshot_download(repository, revision=revision, allow_patterns=list(files), tqdm_class=SlowDownloads)
        )
    except errors.RepositoryNotFoundError as error:
        raise AuroraError(
            f"The Hugging Face Hub has no model {repository!r}, or it needs a token (HF_TOKEN). {advice}"
        ) from error
    except errors.RevisionNotFoundError as error:
        raise AuroraError(f"{repository!r} has no branch, tag or commit {revision!r} on the Hub.") from error
    except Exception as error:  # the client lets its transport's errors through, and they share no other base
        name = f"{repository}@{revision}" if revision else repository
        if constants.HF_HUB_OFFLINE:
            raise AuroraError(
                f"{name!r} has not been downloaded, and offline mode (HF_HUB_OFFLINE) is on. {advice}"
            ) from error
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise AuroraError(f"Could not reach {name!r} on the Hugging Face Hub ({reason}). {advice}") from error
