"""Tables in which the truth is known, and tiny seeded encoders in the layout of transformers."""

import json
import string
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from safetensors.numpy import save_file

from aurora_jax.config import TextConfig, VisionConfig
from aurora_jax.nn.bert import Bert
from aurora_jax.nn.vit import Vit
from aurora_jax.weights.names import torch_shapes
from aurora_jax.weights.tensors import abstract, named_arrays
from aurora_jax.weights.torch_names import BERT, VIT
from cora_jax import AdapterConfig, CoraPipeline, EncoderConfig, FitConfig

BOLT = Path(__file__).parent / "tiny_bolt"
CONTEXT, HORIZON, DAYS, FITTED_DAYS = 28, 4, 360, 320
PLAIN = AdapterConfig(effects=False)
"""Starts from the backbone's own forecast, so that the network has every planted effect to learn."""
ROLES = {
    "past_covariates": ["orders", "noise"],
    "future_covariates": ["price", "offer", "rumour"],
    "static_covariates": ["size"],
}


def shops():
    """Sales follow the day's price and offer, and the orders of four days before. Noise and rumour do nothing."""
    rng, frames = np.random.default_rng(0), []
    for shop, size in ("north", "big"), ("south", "small"), ("east", "big"):
        orders, noise, price, rumour, error = rng.normal(size=(5, DAYS))
        offer = rng.choice(["none", "poster", "coupon"], DAYS, p=[0.6, 0.2, 0.2])
        sales = 50 - 3 * price + 3 * np.roll(orders, HORIZON) + 7 * (offer == "coupon") + 0.5 * error
        columns = {"sales": sales, "orders": orders, "noise": noise, "price": 10 + price, "offer": offer}
        days = pd.date_range("2023-01-01", periods=DAYS)
        frames.append(pd.DataFrame({"shop": shop, "day": days, **columns, "rumour": rumour, "size": size}))
    return pd.concat(frames, ignore_index=True)


def cut(table, days=FITTED_DAYS):
    """The first days of a table, and the known future of the horizon that follows."""
    age = (table["day"] - table["day"].min()).dt.days
    future = table[(age >= days) & (age < days + HORIZON)]
    return table[age < days].copy(), future.filter(["shop", "day", *ROLES["future_covariates"]]).copy()


def fit(table, steps, backbone=BOLT, **options):
    settings = {"target": "sales", "prediction_length": HORIZON, "context_length": CONTEXT, "adapter": PLAIN} | options
    settings.setdefault("training", FitConfig(steps, max_windows=None if steps else 64))
    return CoraPipeline.fit(table, backbone, **settings)


def sensors(days=1500, seed=0):
    """`twin` moves with `source` and `mirror` against it. `echo` repeats it four days later, and `undo` does the
    opposite after two. `noise` is alone, and `stuck` never moves. All but `stuck` share a weekly wave."""
    rng = np.random.default_rng(seed)
    source, noise, *errors = rng.normal(size=(6, days))
    linked = {"twin": source, "mirror": -source, "echo": np.roll(source, 4), "undo": -np.roll(source, 2)}
    columns = {
        "source": source,
        **{name: linked[name] + 0.3 * error for name, error in zip(linked, errors, strict=True)},
    }
    week = np.sin(2 * np.pi * np.arange(days) / 7)
    columns = {name: 20 + week + values for name, values in (columns | {"noise": noise}).items()}
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=days), **columns, "stuck": 5.0})


def fit_jointly(table, steps, backbone=BOLT, **options):
    settings = {"target": "all", "prediction_length": HORIZON, "context_length": 56, "adapter": "correlation"}
    return CoraPipeline.fit(table, backbone, training=FitConfig(steps=steps), **settings | options)


def reports(folder):
    """Each day's news and photo tell the sales of two days later. The gossip and the wallpaper tell nothing."""
    rng, days = np.random.default_rng(0), 700
    news, gossip, photo, wallpaper = rng.integers(2, size=(4, days))
    for shade in range(2):
        for take in range(8):
            pixels = rng.integers(60, size=(20, 24, 3)) + np.array([170 * shade, 40, 170 - 170 * shade])
            Image.fromarray(pixels.astype(np.uint8)).save(folder / f"{shade}-{take}.png")

    def words(signs):
        return [f"{rng.choice(['we see', 'expect', 'a'])} {('slump', 'big boom')[sign]}" for sign in signs]

    def files(signs):
        return [f"{sign}-{rng.integers(8)}.png" for sign in signs]

    sales = 20 + 4 * np.roll(news, 2) + 4 * np.roll(photo, 2) + 0.3 * rng.normal(size=days)
    columns = {"gossip": words(gossip), "news": words(news), "wallpaper": files(wallpaper), "photo": files(photo)}
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=days), "sales": sales, **columns})
    return table.assign(**{name: table[name].mask(rng.random(days) < 0.05) for name in columns})


def write_encoders(folder, seed=0):
    letters = string.ascii_lowercase
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    text = sizes | {"model_type": "bert", "vocab_size": len(vocabulary), "max_position_embeddings": 128}
    image = sizes | {"model_type": "vit", "image_size": 16, "patch_size": 8}
    bert = abstract(lambda rngs: Bert(TextConfig("", 16, 1, 2, 32, len(vocabulary), 128), rngs))
    vit = abstract(lambda rngs: Vit(VisionConfig("", 16, 1, 2, 32, 16, 8), rngs))
    rng = np.random.default_rng(seed)
    for name, config, tower, names in ("text", text, bert, BERT), ("image", image, vit, VIT):
        tensors = {}
        for path, array in named_arrays(tower).items():
            ((stored, shape),) = torch_shapes({path: array}, names).items()
            tensors[stored] = np.float32(path.endswith("scale") + rng.normal(0, 0.2, shape))
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "config.json").write_text(json.dumps(config))
        save_file(tensors, folder / name / "model.safetensors")
    (folder / "text" / "vocab.txt").write_text("\n".join(vocabulary) + "\n")
    return EncoderConfig(str(folder / "text"), str(folder / "image"))
