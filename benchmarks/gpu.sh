#!/bin/sh
# The quick tests and the timings on a GPU.
#   benchmarks/gpu.sh [--reference REFERENCE_ENV/bin/python] [--chronos CHRONOS_ENV/bin/python]
# Chronos-Bolt tiny and Chronos-2 come from the Hub, or from its cache with HF_HUB_OFFLINE=1.
cd "$(dirname "$0")/.." || exit
python -c 'import jax; print(jax.devices("gpu")[0].device_kind)' || exit

XLA_FLAGS="--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0" XLA_PYTHON_CLIENT_PREALLOCATE=false \
    JAX_DEFAULT_MATMUL_PRECISION=highest python -m pytest -q -n 8
tests=$?
python benchmarks/speed.py small chronos-2 full --workloads 48 A D training --accelerator --seconds 0.5 "$@" &&
    exit $tests
