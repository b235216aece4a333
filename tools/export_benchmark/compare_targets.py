"""Times exports in ONNX Runtime on one thread. They take turns, and the least time counts.

`files` exports each .pt2 file for `portable` and for `onnxruntime`, and needs torch and
onnxruntime. `folders` generates from folders of one decoder, and needs onnxruntime-genai.
"""

import argparse
import functools
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from timing import bind_inputs, least_milliseconds, open_on_one_thread, show

TARGETS = ("portable", "onnxruntime")
PROMPT, PASTS, MAX_LENGTH = 256, (32, 1024), 1100


def compare_files(options: argparse.Namespace) -> None:
    import torch
    from torch.utils._pytree import tree_leaves

    for model in options.paths:
        example = [x.numpy() for x in tree_leaves(torch.export.load(model).example_inputs)]
        calls = []
        with tempfile.TemporaryDirectory() as folder:
            for target in TARGETS:
                path = Path(folder, f"{target}.onnx")
                command = [options.ferry, "export", model, "-o", path, f"--target={target}"]
                subprocess.run([*command, "--no-verify"], check=True, capture_output=True)
                calls.append(bind_inputs(open_on_one_thread(path), example))
            show(model, least_milliseconds(calls, options.runs))


def compare_folders(folders: Sequence[Path], runs: int) -> None:
    import onnxruntime_genai as genai

    models = []
    for folder in folders:
        config = genai.Config(str(folder))
        config.overlay('{"model": {"decoder": {"session_options": {"intra_op_num_threads": 1}}}}')
        models.append(genai.Model(config))
    tokens = np.random.default_rng(0).integers(10, 1000, max(PASTS), dtype=np.int32)

    def prompted(model: Any, length: int) -> Any:
        settings = genai.GeneratorParams(model)
        settings.set_search_options(max_length=MAX_LENGTH, min_length=MAX_LENGTH, do_sample=False)
        generator = genai.Generator(model, settings)
        generator.append_tokens(tokens[:length])
        generator.generate_next_token()
        return generator

    prompts = [functools.partial(prompted, model, PROMPT) for model in models]
    show(f"a prompt of {PROMPT}", least_milliseconds(prompts, max(runs // 5, 1)))
    for past in PASTS:
        steps = [prompted(model, past).generate_next_token for model in models]
        count = min(runs, MAX_LENGTH - past - 2)
        show(f"a token after {past}", least_milliseconds(steps, count))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("kind", choices=("files", "folders"))
    parser.add_argument("paths", type=Path, nargs="+")
    options = parser.parse_args()
    if options.kind == "files":
        compare_files(options)
    else:
        compare_folders(options.paths, options.runs)


if __name__ == "__main__":
    main()
