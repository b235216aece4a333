"""Times calls that take turns, such as runs in ONNX Runtime."""

import functools
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any


def least_milliseconds(calls: Sequence[Callable[[], object]], runs: int) -> list[float]:
    least = [float("inf")] * len(calls)
    for _ in range(runs):
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call()
            least[i] = min(least[i], 1000 * (time.perf_counter() - start))
    return least


def show(label: object, times: Sequence[float]) -> None:
    print(f"{label}:", ", ".join(f"{each:.4g} ms" for each in times), flush=True)


def open_on_one_thread(path: Path) -> Any:
    import onnxruntime  # Comparing folders needs only onnxruntime-genai.

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, settings)


def bind_inputs(session: Any, inputs: Sequence[Any]) -> Callable[[], object]:
    feed = {port.name: x for port, x in zip(session.get_inputs(), inputs, strict=True)}
    return functools.partial(session.run, None, feed)
