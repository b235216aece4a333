"""Compares exports of full-size Gluon models, in ONNX Runtime, with MXNet itself.

    python tests/mxnet/zoo.py bazel-bin/tools/ferry [MODEL...]

It needs mxnet 1.9.1, numpy below 1.24 and onnxruntime. The weights are random.
"""

from __future__ import annotations

import argparse
import functools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable

import mxnet as mx
import numpy as np
import onnxruntime
from models import Case, bert, normal, predict, symbol_of, tagger, with_weights
from mxnet.gluon import rnn
from mxnet.gluon.model_zoo import vision

TOLERANCE = 1e-4  # As a share of the largest output.


def classifier(name: str, *sides: int) -> Case:
    def inputs(batch: int, side: int) -> dict[str, np.ndarray]:
        return {"data": normal(batch, 3, side, side) + 2 * normal(batch, 3, 1, 1)}

    symbol = symbol_of(vision.get_model(name), inputs(1, sides[0]))
    sizes: list[tuple[int, ...]] = list(zip((1, 2, 3), sides, strict=True))
    case = with_weights(Case(symbol, inputs, sizes, ["data=f32[?,3,?,?]"]))
    for weight in case.weights.values():
        if weight.ndim == 4:
            weight *= 2**0.5  # Makes up for each ReLU.
    return case


# A dense layer on a pool of a fixed size leaves a model only a range of image sizes.
SIDES = {
    "resnet18_v1": (224, 97, 160),
    "resnet18_v2": (224, 97, 160),
    "mobilenet1.0": (224, 97, 160),
    "mobilenetv2_1.0": (224, 97, 160),
    "squeezenet1.1": (224, 240, 231),
    "densenet121": (224, 240, 231),
    "inceptionv3": (299, 320, 305),
    "alexnet": (224, 240, 231),
    "vgg11_bn": (224, 240, 231),
}
MODELS: dict[str, Callable[[], Case]] = {
    **{name: functools.partial(classifier, name, *sides) for name, sides in SIDES.items()},
    "lstm": lambda: tagger(rnn.LSTM, 128),
    "gru": lambda: tagger(rnn.GRU, 128),
    "bert": lambda: bert(width=128, heads=4, depth=4, longest=128),
}


def check(ferry: str, name: str, case: Case, folder: str) -> bool:
    case.symbol.save(f"{folder}/{name}-symbol.json")
    mx.nd.save(f"{folder}/{name}-0000.params", case.weights)
    command = [ferry, "export", f"{folder}/{name}-symbol.json", "-o", f"{folder}/model.onnx"]
    start = time.perf_counter()
    done = subprocess.run(
        command + [f"--input={spec}" for spec in case.specs], capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode != 0:
        print(f"refused {name}: {done.stderr}")
        return False
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
    errors = []
    for size in case.sizes:
        inputs = case.inputs(*size)
        for got, wanted in zip(session.run(None, inputs), predict(case, inputs), strict=True):
            fits = got.shape == wanted.shape and got.dtype == wanted.dtype
            errors.append(np.abs(got - wanted).max() / np.abs(wanted).max() if fits else np.inf)
    # Agreement means little if the biases drown the input.
    first, second = (session.run(None, case.inputs(*case.sizes[0]))[0] for _ in range(2))
    signal = np.abs(first - second).max() / np.abs(first).max()
    error = np.max(errors)
    outcome = "WRONG" if not error <= TOLERANCE else "deaf" if signal < 10 * TOLERANCE else "ok"
    print(f"{outcome:6}{name:16} error {error:.1e}, signal {signal:.1e}, {seconds:.1f} s")
    return outcome == "ok"


def main() -> int:
    parser = argparse.ArgumentParser(description="Compares full-size exports with MXNet.")
    parser.add_argument("ferry")
    parser.add_argument("models", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    results = []
    for name in options.models:
        np.random.seed(0)
        with tempfile.TemporaryDirectory() as folder:
            results.append(check(options.ferry, name, MODELS[name](), folder))
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
