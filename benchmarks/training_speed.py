"""Time a full fine-tuning step beside chronos-forecasting's, in float32 on the CPU, and print a Markdown row.

    python benchmarks/training_speed.py amazon/chronos-bolt-tiny --peer ENV/bin/python
    python benchmarks/training_speed.py amazon/chronos-2 --peer ENV/bin/python --batch-size 8

A step is the loss, its gradient, clipping and AdamW, on a ready batch. The peer has PyTorch's fused AdamW and, like our
side, no dropout. Each side runs in a process of its own, and its first step is not counted.
"""

import argparse
import statistics
import subprocess
import sys
import time

import numpy as np

HORIZON = 64


def ours(source, context, future):
    import jax

    from aurora_jax import load_model
    from aurora_jax.history import History
    from aurora_jax.sharding import MeshConfig, make_mesh, replicated
    from aurora_jax.training.optimizer import OptimizerConfig
    from aurora_jax.training.settings import RunConfig
    from aurora_jax.training.step import SplitModule, TrainStep, step_options

    model = load_model(source)
    batch = model.batcher.training_batch([*map(History, context)], future, context.shape[1], HORIZON)
    parts, mesh = SplitModule(model.network, ...), make_mesh(MeshConfig())
    stepper = TrainStep(parts, model.loss, RunConfig(), OptimizerConfig(learning_rate=1e-6), mesh)
    step = jax.jit(stepper.train, donate_argnums=0, compiler_options=step_options())
    state = jax.jit(stepper.init, donate_argnums=0, out_shardings=replicated(mesh))(parts.weights)
    while True:
        state, metrics = jax.block_until_ready(step(state, parts.frozen, batch, np.uint32(0)))
        yield float(metrics["loss"])


def peer(source, context, future):
    import torch
    from chronos import BaseChronosPipeline

    model = BaseChronosPipeline.from_pretrained(source).model.eval()
    context, future = (torch.tensor(values, dtype=torch.float32) for values in (context, future))
    targets = {"target": future} if "bolt" in source else {"future_target": future, "num_output_patches": HORIZON // 16}
    optimizer = torch.optim.AdamW(model.parameters(), 1e-6, fused=True)
    while True:
        (loss := model(context, **targets).loss).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        yield loss.item()


def measure(options):
    """The median seconds of a step, and the first loss."""
    steps = np.arange(options.context + HORIZON)
    values = np.sin(steps * np.pi / 12) + 0.3 * np.random.default_rng(0).normal(size=(options.batch_size, len(steps)))
    losses = {"ours": ours, "peer": peer}[options.side](options.model, *np.split(values, [options.context], axis=1))
    clock, first = time.process_time if options.cpu_time else time.perf_counter, next(losses)
    times = [clock()] + [(next(losses), clock())[1] for _ in range(options.steps)]
    return statistics.median(np.diff(times)), first


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("--peer", default=sys.executable, help="the Python that has chronos-forecasting")
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--context", type=int, default=512)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time, for one core of a busy machine")
    parser.add_argument("--side", choices=["ours", "peer"], help="time only this side")
    options = parser.parse_args()
    if options.side:
        return print(*measure(options))
    (here, our_loss), (there, their_loss) = (
        map(float, subprocess.check_output([python, *sys.argv, "--side", side]).split()[-2:])
        for python, side in ((sys.executable, "ours"), (options.peer, "peer"))
    )
    print("| Model | Here (s) | Chronos (s) | Speed-up | Relative difference of the losses |\n|---|--:|--:|--:|--:|")
    print(f"| {options.model} | {here:.3g} | {there:.3g} | {there / here:.2f} | {abs(our_loss / their_loss - 1):.1e} |")


if __name__ == "__main__":
    main()
