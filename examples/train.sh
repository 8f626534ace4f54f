#!/bin/sh
# A stand-in for a training script that needs only a shell. It moves one weight toward 1000.
# Usage: train.sh CONFIG EPOCHS OUTPUT_DIR [CHECKPOINT]
set -eu

batch_size=$(sed -n 's/ *batch_size: *//p' "$1")
epoch=0 weight=0
[ -z "${4:-}" ] || read -r epoch weight <"$4"
echo "training from epoch $epoch to $2"

while [ "$epoch" -lt "$2" ]; do
    epoch=$((epoch + 1))
    weight=$((weight + (1000 - weight) * batch_size / 1000))
    if [ $((epoch % 5)) -eq 0 ] || [ "$epoch" -eq "$2" ]; then
        echo "$epoch $weight" >"$3/epoch-$epoch"
        expid checkpoint --epoch "$epoch" --uri "$3/epoch-$epoch" \
            --metric "loss=$((1000 - weight))" >/dev/null
    fi
done
