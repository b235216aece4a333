"""Compares Ferry's graphs with torch.onnx.export's: their nodes, and their speed in ONNX Runtime.

Needs torch, onnx, onnxscript and onnxruntime. The peer's export is kept beside each model.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from timing import bind_inputs, least_milliseconds
from torch.utils._pytree import tree_leaves


def count_nodes(graph: onnx.GraphProto) -> int:
    """Counts the nodes of subgraphs too, but no constants."""
    nodes = [node for node in graph.node if node.op_type != "Constant"]
    inner = (each.g for node in nodes for each in node.attribute if each.HasField("g"))
    return len(nodes) + sum(map(count_nodes, inner))


def time_graphs(paths: list[Path], example: list[Any], runs: int) -> list[float]:
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 2
    # An idle session would otherwise take time from the other one.
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    sessions = [onnxruntime.InferenceSession(path, settings) for path in paths]
    return least_milliseconds([bind_inputs(each, example) for each in sessions], runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    parser.add_argument("--runs", type=int, default=0, help="also time each graph this often")
    parser.add_argument("models", type=Path, nargs="+", help=".pt2 files")
    options = parser.parse_args()
    totals = [0, 0]
    for model in options.models:
        theirs = model.with_suffix(".peer.onnx")
        try:
            if not theirs.exists():
                torch.onnx.export(torch.export.load(model), (), theirs, verbose=False)
        except Exception as error:
            print(f"{model}: the peer fails with {type(error).__name__}", flush=True)
            continue
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, "model.onnx"), theirs]
            command = [options.ferry, "export", model, "--no-verify", "-o", paths[0]]
            subprocess.run(command, check=True, capture_output=True)
            counts = [
                count_nodes(onnx.load(path, load_external_data=False).graph) for path in paths
            ]
            totals = [total + count for total, count in zip(totals, counts, strict=True)]
            line = f"{model}: {counts[0]} nodes, the peer {counts[1]}"
            if options.runs:
                example = [x.numpy() for x in tree_leaves(torch.export.load(model).example_inputs)]
                times = time_graphs(paths, example, options.runs)
                line += f"; {times[0]:.1f} ms, the peer {times[1]:.1f}"
        print(line, flush=True)
    print(f"In all: {totals[0]} nodes, the peer {totals[1]}")


if __name__ == "__main__":
    main()
