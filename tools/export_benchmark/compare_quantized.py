"""Quantizes the models of save_trained.py with Ferry and with ONNX Runtime's own tools.

For each pair it prints what Ferry's export cost, and then sizes, errors against PyTorch and times
on one thread, Ferry's first. The exports stay beside the models. Needs GNU time, torch,
transformers, onnx, onnxscript, onnxruntime and onnxruntime-genai.
"""

import argparse
import functools
import subprocess
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai
import torch
import transformers
from compare_targets import compare_folders
from onnxruntime import quantization
from onnxruntime.transformers.optimizer import optimize_model
from timing import least_milliseconds, open_on_one_thread, show

Arrays = dict[str, np.ndarray]
# Without `reduce_range`, its products saturate on processors that lack VNNI.
PEER_SETTINGS = {"per_channel": True, "reduce_range": True}


def kl_divergence(logits: np.ndarray, expected: np.ndarray) -> float:
    got, want = (torch.from_numpy(x).double().log_softmax(-1) for x in (logits, expected))
    terms = torch.nn.functional.kl_div(got, want, reduction="none", log_target=True)
    return terms.sum(-1).mean().item()


def relative_l2(got: np.ndarray, expected: np.ndarray) -> float:
    return float(np.linalg.norm(got - expected) / np.linalg.norm(expected))


def export(ferry: str, source: Path, output: Path, precision: str, calibrated: bool) -> None:
    command: list[str | Path] = ["time", "--format=%e s, %M KiB", ferry, "export", source]
    command += ["-o", output, "--target=onnxruntime", f"--precision={precision}"]
    if calibrated:
        command += ["--calibration", source.with_suffix(".calibration.npz")]
    subprocess.run(command, check=True)


def show_size(path: Path, error: float) -> None:
    files = path.rglob("*.onnx*") if path.is_dir() else [path]
    size = sum(file.stat().st_size for file in files) / 1e6
    print(f"{path}: {size:.1f} MB, error {error:.3g}", flush=True)


def compare_files(
    paths: Iterable[Path], test: Arrays, metric: Callable[..., float], timed: dict[str, Any]
) -> None:
    """`timed` has the index of each part of the test inputs to time."""
    expected = test.pop("expected")
    runs = []
    for path in paths:
        session = open_on_one_thread(path)
        runs.append(functools.partial(session.run, [session.get_outputs()[0].name]))
        show_size(path, metric(runs[-1](test)[0], expected))
    for label, index in timed.items():
        part = {name: np.ascontiguousarray(array[index]) for name, array in test.items()}
        show(label, least_milliseconds([functools.partial(run, part) for run in runs], 40))


def smollm2(ferry: str, source: Path, test: Arrays) -> None:
    folders = [source.with_suffix(each) for each in (".int4", ".calibrated", ".peer")]
    export(ferry, source, folders[0], "int4", calibrated=False)
    export(ferry, source, folders[1], "int4", calibrated=True)
    builder = ["-m", "onnxruntime_genai.models.builder", "-p", "int4", "-e", "cpu"]
    command: list[str | Path] = [sys.executable, *builder, "-i", source, "-o", folders[2]]
    subprocess.run(command, check=True, capture_output=True)
    for folder in folders:
        model = genai.Model(str(folder))
        logits = []
        for row in test["input_ids"]:
            generator = genai.Generator(model, genai.GeneratorParams(model))
            generator.append_tokens(row.astype(np.int32))
            logits.append(generator.get_output("logits"))
        show_size(folder, kl_divergence(np.concatenate(logits), test["expected"]))
    compare_folders(folders, runs=40)


class Encoder(torch.nn.Module):
    def __init__(self, folder: Path, names: list[str]) -> None:
        super().__init__()
        self.net, self.names = transformers.AutoModel.from_pretrained(folder), names

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.net(**dict(zip(self.names, inputs, strict=True)))[0]


def minilm(ferry: str, source: Path, test: Arrays) -> None:
    ours, theirs = source.with_suffix(".int8"), source.with_suffix(".peer.onnx")
    export(ferry, source, ours, "int8", calibrated=True)
    names = [name for name in test if name != "expected"]
    example = tuple(torch.from_numpy(test[name]) for name in names)
    # The optimizer's patterns are those of the older exporter.
    torch.onnx.export(
        Encoder(source, names).eval(),
        example,
        theirs,
        dynamo=False,
        input_names=names,
        dynamic_axes={name: {0: "batch", 1: "sequence"} for name in names},
    )
    optimize_model(str(theirs), opt_level=0).save_model_to_file(str(theirs))
    # Shape inference does not know the types of the fused operators.
    types = {"DefaultTensorType": 1}
    quantization.quantize_dynamic(theirs, theirs, extra_options=types, **PEER_SETTINGS)
    timed = {"16 tokens": np.s_[:1, :16], "8 x 128 tokens": np.s_[:]}
    compare_files([ours / "onnx/model.onnx", theirs], test, relative_l2, timed)


class Images(quantization.CalibrationDataReader):
    def __init__(self, images: np.ndarray) -> None:
        self.left = list(images)

    def get_next(self) -> Arrays | None:
        return {"x": self.left.pop()[None]} if self.left else None


def resnet50(ferry: str, stem: Path, test: Arrays) -> None:
    source, ours, theirs = (stem.with_suffix(each) for each in (".pt2", ".onnx", ".peer.onnx"))
    export(ferry, source, ours, "int8", calibrated=True)
    torch.onnx.export(torch.export.load(source), (), theirs, external_data=False, verbose=False)
    images = Images(np.load(stem.with_suffix(".calibration.npz"))["x"])
    unsigned = quantization.QuantType.QUInt8
    quantization.quantize_static(theirs, theirs, images, activation_type=unsigned, **PEER_SETTINGS)
    compare_files([ours, theirs], test, kl_divergence, {"one image": np.s_[:1]})


MODELS = {"smollm2": smollm2, "minilm": minilm, "resnet50": resnet50}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    for name in options.names:
        stem = options.folder / name
        MODELS[name](options.ferry, stem, dict(np.load(stem.with_suffix(".test.npz"))))


if __name__ == "__main__":
    main()
