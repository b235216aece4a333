#!/usr/bin/env bash
# Downloads all-MiniLM-L6-v2 (90 MB), and compares its C++ export with PyTorch's
# results. Needs the Python package huggingface_hub.
set -euo pipefail

cd "$(dirname "${BASH_SOURCE[0]}")/../.."
weights=$("${PYTHON:-python3}" -c 'from huggingface_hub import hf_hub_download
print(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "model.safetensors"))')
./bazelw test //examples:examples_test --test_filter='Bert.*' --test_output=all \
  --test_env=FERRY_MINILM="$weights"
