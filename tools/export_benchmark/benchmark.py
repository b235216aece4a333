"""Measures exports. docs/performance.md has the commands and their figures."""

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
    return Cost(seconds, usage.ru_maxrss / 1024)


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


def files(options: argparse.Namespace) -> None:
    print("| Model | MB | cp | --no-verify | Verified |")
    for model in options.models:
        export = [options.ferry, "export", model]
        commands = [["cp", "--reflink=never", model], [*export, "--no-verify", "-o"]]
        copy, plain = alternate(commands, options.runs, model.parent)
        verified = run_once([*export, "-o"], model.parent)
        size = model.stat().st_size >> 20
        print(
            f"| {model.name} | {size} | {copy.seconds:.2f} s | {plain} | {verified} |", flush=True
        )


def checkpoints(options: argparse.Namespace) -> None:
    print("| Checkpoint | MB written | dd | --no-verify | Verified | Builder |")
    for model in options.models:
        export = [options.ferry, "export", model]
        with tempfile.TemporaryDirectory(dir=model.parent) as folder:
            subprocess.run([*export, "--no-verify", "-o", folder], check=True, capture_output=True)
            size = sum(file.stat().st_size for file in Path(folder).rglob("*")) >> 20
        write = ["sh", "-c", f'dd if=/dev/zero bs=1M count={size} of="$0"']
        commands = [write, [*export, "--no-verify", "-o"], [*export, "-o"]]
        if options.builder:
            builder = [sys.executable, "-m", "onnxruntime_genai.models.builder"]
            commands.append([*builder, "-i", model, "-p", "fp32", "-e", "cpu", "-o"])
        plain_write, *costs = alternate(commands, options.runs, model.parent)
        cells = [model.name, size, f"{plain_write.seconds:.2f} s", *costs]
        print("|", " | ".join(map(str, cells)), "|", flush=True)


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


def scaling(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = []
        for nodes in (10_000, 100_000):
            source = Path(folder, f"{nodes}.txt")
            source.write_text(residual_blocks(nodes))
            commands.append([options.ferry, "export", source, "--no-verify", "-o"])
        small, large = alternate(commands, options.runs, Path(folder))
    print(f"10,000 nodes: {small}\n100,000 nodes: {large}")
    print(f"Ratios: {large.seconds / small.seconds:.1f}, {large.megabytes / small.megabytes:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    parser.add_argument("--runs", type=int, default=5)
    commands = parser.add_subparsers(required=True)
    beside_copy = commands.add_parser("files", help="exports beside copies of the same files")
    beside_copy.add_argument("models", type=Path, nargs="+")
    beside_copy.set_defaults(run=files)
    folders = commands.add_parser("checkpoints", help="exports beside writes of as many bytes")
    folders.add_argument("--builder", action="store_true", help="and onnxruntime-genai's builder")
    folders.add_argument("models", type=Path, nargs="+")
    folders.set_defaults(run=checkpoints)
    commands.add_parser("scaling", help="graphs of two sizes").set_defaults(run=scaling)
    options = parser.parse_args()
    options.run(options)


if __name__ == "__main__":
    main()
