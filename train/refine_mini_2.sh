#!/usr/bin/env bash
# The stages that lead from 0.3.0's mini-2 to the shipped one.
# Usage: train/refine_mini_2.sh EARLIER_MODEL CORPUS NEW_FOLDER
set -euo pipefail
earlier=$1 corpus=$2 work=$3

# Usage: stage NAME SETTING...
stage() {
    local name=$1 settings=()
    for setting in "data.corpus=$corpus" "${@:2}"; do settings+=(--set "$setting"); done
    aurora-jax pretrain --recipe mini-2 --output "$work/$name" "${settings[@]}"
}

general=(optimizer.weight_decay=0.01 run.batch_size=64)
rare=data.mixture.families.rare_events

# Usage: gate NAME SOURCE SETTING... Trains the gate alone, with ten times the weight on rare events.
gate() {
    stage "$1" "model.init=$2" 'model.train_only=["head.gate"]' run.steps=600 run.batch_size=64 \
        'data.buckets=[{ context = 5, future = 4, batch_factor = 3 }, { context = 48, future = 4 }]' \
        "$rare={ any = 50, daily = 200, weekly = 120, monthly = 90, unseasonal = 120 }" \
        optimizer.learning_rate=4e-3 optimizer.warmup_steps=10 optimizer.weight_decay=0 optimizer.ema_decay=0.98 "${@:3}"
}

stage whole "model.init=$earlier" "${general[@]}" run.steps=4900 optimizer.learning_rate=2e-4 optimizer.warmup_steps=100
python "$(dirname "$0")/ship.py" "$work/whole/model" "$work/blended" --blend "$earlier" 0.3
gate opened "$work/blended"
stage faults "model.init=$work/opened/model" "${general[@]}" run.batch_size=48 run.steps=800 \
    'data.buckets=[{ context = 10, future = 4, weight = 35, batch_factor = 3 }, { context = 64, future = 6, weight = 65 }]' \
    "$rare={ any = 20, daily = 80, weekly = 40, monthly = 30, unseasonal = 40 }" data.mixture.distortions.error_codes=0.12 \
    optimizer.learning_rate=1.5e-4 optimizer.warmup_steps=20 optimizer.ema_decay=0.99
gate steady "$work/faults/model" data.augment=false
stage long "model.init=$work/steady/model" "${general[@]}" run.batch_size=128 run.steps=7860 run.dtype=mixed \
    'data.buckets=[{ context = 12, future = 3, weight = 25, batch_factor = 3 }, { context = 32, future = 6, weight = 35, batch_factor = 2 },
        { context = 64, future = 16, weight = 28 }, { context = 128, future = 8, weight = 12 }]' \
    "$rare={ any = 10, daily = 44, weekly = 24, monthly = 18, unseasonal = 24 }" data.mixture.distortions.error_codes=0.09 \
    optimizer.learning_rate=2e-4 optimizer.warmup_steps=100 optimizer.decay_fraction=1
gate final "$work/long/model" data.augment=false
python "$(dirname "$0")/ship.py" "$work/final/model" "$work/mini-2"
