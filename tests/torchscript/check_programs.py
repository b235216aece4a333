"""Exports random scripted programs, and compares them in ONNX Runtime with PyTorch.

python tests/torchscript/check_programs.py bazel-bin/tools/ferry --seeds 0:500

It needs torch and onnxruntime. A refusal is counted. A wrong result, a model that fails and a crash
are printed with the fewest lines that still show them, and make the exit status 1.
"""

import argparse
import collections
import pathlib
import re
import shlex
import subprocess
import sys
import tempfile

import numpy as np
import onnxruntime
import random_programs
import scripted

FAULTS = ("wrong", "fails", "crash")
Results = list[np.ndarray]


def agree(actual: Results, expected: Results) -> bool:
    return len(actual) == len(expected) and all(
        (a.dtype, a.shape) == (e.dtype, e.shape) and np.allclose(a, e, 1e-5, 0, equal_nan=True)
        for a, e in zip(actual, expected, strict=True)
    )


def is_declared(session: onnxruntime.InferenceSession, run: int) -> bool:
    """Whether the sizes of a run fit the model's input, and the conditions in its metadata."""
    sizes = list(zip(session.get_inputs()[0].shape, scripted.SHAPES[run], strict=True))
    names = {name: size for name, size in sizes if isinstance(name, str)}
    if any(names.get(declared, declared) != size for declared, size in sizes):
        return False
    # A `?` that the export has fixed keeps its name in the conditions.
    names = {f"x_dim{axis}": size for axis, (_, size) in enumerate(sizes)} | names
    conditions = session.get_modelmeta().custom_metadata_map.get("ferry.sizes", "").split(";")
    functions = {"broadcast": lambda m, n: n if m == 1 else m}
    try:
        return all(eval(each, functions, names) for each in conditions if each.strip())
    except ZeroDivisionError:
        return False


def expectations(body: str) -> tuple[bytes, dict[int, Results]]:
    """The archive, and the results of each run where it agrees with plain Python."""
    try:
        module_class = scripted.define({"forward": body})
        archive = scripted.archive_of(module_class)
    except Exception:  # TorchScript rejects the program, with errors of many types.
        return b"", {}
    runs = {}
    for run in range(len(scripted.SHAPES)):
        eager = scripted.results_of(module_class(), "forward", run)
        saved = eager and scripted.saved_results(archive, "forward", run)
        if eager and saved and agree(saved, eager):
            runs[run] = saved
    return archive, runs


def compare(model: pathlib.Path, runs: dict[int, Results]) -> tuple[str, str]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    try:
        session = onnxruntime.InferenceSession(model, options)
    except Exception as error:  # Its errors have no common base.
        return "fails", f"to load: {error}"
    for run, expected in runs.items():
        if not is_declared(session, run):
            continue
        try:
            actual = session.run(None, {"x": scripted.input_of(run).numpy()})
        except Exception as error:
            # The legacy backend checks its assumptions in the graph.
            if "Name:'assert: " in str(error):
                continue
            return "fails", f"at {scripted.SHAPES[run]}: {error}"
        if not agree(actual, expected):
            return "wrong", f"at {scripted.SHAPES[run]}: {actual}, expected {expected}"
    return "right", ""


def judge(body: str, command: list[str]) -> tuple[str, str]:
    """The outcome and its detail. `command` lacks only the files."""
    archive, runs = expectations(body)
    if 0 not in runs:
        return "skipped", "PyTorch does not run it on the example"
    with tempfile.TemporaryDirectory() as folder:
        source, model = pathlib.Path(folder, "model.pt"), pathlib.Path(folder, "model.onnx")
        source.write_bytes(archive)
        try:
            done = subprocess.run(
                [*command, source, "-o", model], capture_output=True, text=True, timeout=60
            )
        except subprocess.TimeoutExpired:
            return "crash", "no answer in 60 s"
        if done.returncode == 0:
            return compare(model, runs)
    reason = done.stderr.strip().partition("\n")[0].replace(f"{source}: ", "")
    return "refused" if done.returncode in (1, 3) else "crash", reason


def shrunk(body: str, outcome: str, command: list[str]) -> str:
    """Drops statements, with their blocks, as long as the outcome stays."""
    for at in reversed(range(body.count("\n"))):
        lines = body.split("\n")
        indent = " " * (len(lines[at]) - len(lines[at].lstrip()) + 1)
        end = next(i for i in range(at + 1, len(lines)) if not lines[i].startswith(indent))
        shorter = "\n".join(lines[:at] + lines[end:])
        # Without its step, a `while` would never end.
        if not re.fullmatch(r" +i\d \+= 1", lines[at]) and judge(shorter, command)[0] == outcome:
            body = shorter
    return body


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ferry", help="the binary")
    parser.add_argument("--flags", default="", help="for `ferry export`: --flags='--opset 13'")
    parser.add_argument("--input", default="f32[a=3,b=2]", help="how to declare x, of shape [3, 2]")
    parser.add_argument("--seeds", default="0:200", metavar="FIRST:END")
    parser.add_argument("--verbose", action="store_true", help="print each seed's outcome")
    options = parser.parse_args()
    command = [options.ferry, "export", "--input", options.input, "--no-verify"]
    command += shlex.split(options.flags)
    counts: collections.Counter[str] = collections.Counter()
    for seed in range(*map(int, options.seeds.split(":"))):
        body = random_programs.program(seed)
        outcome, detail = judge(body, command)
        counts[outcome] += 1
        if options.verbose or outcome in FAULTS:
            print(f"{seed} {outcome} {' '.join(detail.split())[:300]}", flush=True)
        if outcome in FAULTS:
            print(shrunk(body, outcome, command), end="\n\n", flush=True)
    print(", ".join(f"{count} {outcome}" for outcome, count in counts.most_common()))
    return int(any(counts[fault] for fault in FAULTS))


if __name__ == "__main__":
    sys.exit(main())
