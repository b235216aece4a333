"""Measures exports. docs/performance.md has the commands and their figures.

`scaling` needs torch and safetensors, `torch` also onnxscript, and `--builder` onnxruntime-genai.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

# PyTorch runs in processes of its own: a child's peak memory starts at its parent's.
TORCH_EXPORT = """
import sys, torch
torch.onnx.export(torch.export.load(sys.argv[1]), (), sys.argv[2], dynamo=True)
"""
SAVE_SCRIPTED = """
import sys, torch
layers = [torch.nn.Linear(16, 16, bias=False) for _ in range(int(sys.argv[1]))]
torch.jit.script(torch.nn.Sequential(*layers)).save(sys.argv[2])
"""


@dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def run_once(command: Sequence[str | Path], scratch: Path) -> Cost:
    """Times a whole process, whose last argument is added here: a path in an empty folder."""
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        os.sync()
        start = time.perf_counter()
        process = subprocess.Popen(
            [*command, Path(folder, "out")],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status != 0:
        raise SystemExit(f"failed: {' '.join(map(str, command))}")
    return Cost(seconds, usage.ru_maxrss * 1024 / 1e6)


def alternate(commands: Sequence[Sequence[str | Path]], runs: int, scratch: Path) -> list[Cost]:
    """The median cost of each command. They take turns, so that they share any disturbance."""
    rounds = [[run_once(command, scratch) for command in commands] for _ in range(runs)]
    return [
        Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.megabytes for cost in costs),
        )
        for costs in zip(*rounds, strict=True)
    ]


def show(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def write_zeros(megabytes: int, flags: str = "") -> list[str]:
    return ["sh", "-c", f'dd if=/dev/zero bs=1MB count={megabytes} {flags} of="$0"']


def exported_megabytes(ferry: str, checkpoint: Path) -> int:
    with tempfile.TemporaryDirectory(dir=checkpoint.parent) as folder:
        command: list[str | Path] = [ferry, "export", checkpoint, "--no-verify", "-o", folder]
        subprocess.run(command, check=True, capture_output=True)
        return round(sum(file.stat().st_size for file in Path(folder).rglob("*")) / 1e6)


def files(options: argparse.Namespace) -> None:
    show("Model", "MB", "cp", "--no-verify", "Verified")
    for model in options.models:
        export = [options.ferry, "export", model]
        commands = [["cp", "--reflink=never", model], [*export, "--no-verify", "-o"]]
        copy, plain = alternate(commands, options.runs, model.parent)
        verified = run_once([*export, "-o"], model.parent)
        size = round(model.stat().st_size / 1e6)
        show(model.name, size, f"{copy.seconds:.2f} s", plain, verified)


def torch_exporter(options: argparse.Namespace) -> None:
    for model in options.models:
        show(model.name, run_once([sys.executable, "-c", TORCH_EXPORT, model], model.parent))


def checkpoints(options: argparse.Namespace) -> None:
    show("Checkpoint", "MB written", "dd", "--no-verify", "Verified", "Builder")
    for model in options.models:
        export = [options.ferry, "export", model]
        size = exported_megabytes(options.ferry, model)
        commands = [write_zeros(size), [*export, "--no-verify", "-o"]]
        write, plain = alternate(commands, options.runs, model.parent)
        others = [run_once([*export, "-o"], model.parent)]
        if options.builder:
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
            builder += ["-i", model, "-p", "fp32", "-e", "cpu", "-o"]
            others.append(run_once(builder, model.parent))
        show(model.name, size, f"{write.seconds:.2f} s", plain, *others)


def replacing(options: argparse.Namespace) -> None:
    model = options.model
    export = [options.ferry, "export", model, "--no-verify", "-o"]
    write = write_zeros(exported_megabytes(options.ferry, model), "conv=fsync")
    with tempfile.TemporaryDirectory(dir=model.parent) as older:
        subprocess.run([*export, older], check=True, capture_output=True)
        over_older = ["sh", "-c", '"$1" export "$2" --no-verify -o "$3"', "sh"]
        over_older += [options.ferry, model, older]
        costs = alternate([export, over_older, write], options.runs, model.parent)
    show("To a new folder", "Over an older one", "dd conv=fsync")
    show(*(f"{cost.seconds:.2f} s" for cost in costs))


def residual_blocks(nodes: int) -> str:
    """A graph in the text form, with views, writes and sizes in each block of ten nodes."""
    lines = ["graph(%x0: f32[batch=2, 4], %w: f32[4, 4]) {"]
    for i in range(nodes // 10):
        lines += [
            f"%a{i} = aten::linear(%x{i}, %w)",
            f"%n{i} = aten::sym_size(%a{i}, 0)",
            f"%b{i} = aten::view(%a{i}, [%n{i}, 2, 2])",
            f"%c{i} = aten::transpose(%b{i}, 1, 2)",
            f"%d{i} = aten::softmax(%c{i}, -1)",
            f"%e{i} = aten::reshape(%d{i}, [%n{i}, 4])",
            f"%f{i} = aten::mul(%e{i}, {1 + i / nodes})",
            f"%g{i} = aten::add_(%f{i}, %x{i})",
            f"%h{i} = aten::tanh(%g{i})",
            f"%x{i + 1} = aten::layer_norm(%h{i}, [4])",
        ]
    return "\n".join([*lines, f"return %x{nodes // 10}", "}"])


def save_nodes(count: int, path: Path) -> list[str | Path]:
    path.with_suffix(".txt").write_text(residual_blocks(count))
    return [path.with_suffix(".txt")]


def save_scripted(count: int, path: Path) -> list[str | Path]:
    subprocess.run([sys.executable, "-c", SAVE_SCRIPTED, str(count), path], check=True)
    return [path, "--input=f32[2,16]"]


def save_checkpoint(count: int, path: Path) -> list[str | Path]:
    script = Path(__file__).with_name("save_checkpoint.py")
    shape = [f"--layers={count // 9}", "--width=16", "--inner=32", "--vocabulary=100"]
    subprocess.run([sys.executable, script, path, *shape], check=True)
    return [path]


def scaling(options: argparse.Namespace) -> None:
    show("Source", "Count", "--no-verify", "Ten times as many")
    for label, save, count in (
        ("Nodes", save_nodes, 10_000),
        ("TorchScript weights", save_scripted, 1_000),
        ("Checkpoint weights", save_checkpoint, 1_000),
    ):
        with tempfile.TemporaryDirectory() as folder:
            sources = [save(each, Path(folder, str(each))) for each in (count, 10 * count)]
            commands = [[options.ferry, "export", *each, "--no-verify", "-o"] for each in sources]
            show(label, count, *alternate(commands, options.runs, Path(folder)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    parser.add_argument("--runs", type=int, default=5)
    commands = parser.add_subparsers(required=True)
    beside_copy = commands.add_parser("files", help="exports beside copies of the same files")
    beside_copy.add_argument("models", type=Path, nargs="+")
    beside_copy.set_defaults(run=files)
    peer = commands.add_parser("torch", help="torch.onnx.export of .pt2 files, once each")
    peer.add_argument("models", type=Path, nargs="+")
    peer.set_defaults(run=torch_exporter)
    folders = commands.add_parser("checkpoints", help="exports beside writes of as many bytes")
    folders.add_argument("--builder", action="store_true", help="and onnxruntime-genai's builder")
    folders.add_argument("models", type=Path, nargs="+")
    folders.set_defaults(run=checkpoints)
    twice = commands.add_parser("replacing", help="a checkpoint's export over an older one")
    twice.add_argument("model", type=Path)
    twice.set_defaults(run=replacing)
    commands.add_parser("scaling", help="sources of two sizes").set_defaults(run=scaling)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
