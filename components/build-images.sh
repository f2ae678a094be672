#!/usr/bin/env bash
# Builds flawline:cpu, flawline:cuda and flawline:station, or those that are named.
# FLAGS goes to buildah, as in FLAGS="--build-arg BASE=registry.plant.example/python:3.14".
set -euo pipefail
cd "$(dirname "$0")/.."

for image in ${*:-cpu cuda station}; do
  case $image in
    cpu) recipe=(--file components/Containerfile) ;;
    cuda) recipe=(--file components/Containerfile --build-arg TORCH_INDEX=) ;;
    station) recipe=(--file components/station.Containerfile) ;;
    *) echo "error: $image: choose cpu, cuda or station" >&2; exit 2 ;;
  esac
  # shellcheck disable=SC2086 # FLAGS is several words.
  buildah build "${recipe[@]}" --tag "flawline:$image" ${FLAGS:-} .
done
