"""Makes the reports that the browser opens, each from a real export."""

import contextlib
import os
import subprocess
import warnings
from pathlib import Path

import ferry
import torch

ROOT = Path(__file__).resolve().parents[2]
MARKUP = '</script><img src=x onerror="alert(1)"><b>@OUTLINE@'

_LLAMA = [str(ROOT / "tests/checkpoints/fixtures/llama"), "--target=onnxruntime"]
_DIGITS = str(ROOT / "examples/digits/model.pt2")
_PT2 = ROOT / "tests/pt2/fixtures/2.13"

# For each report: the command's exit status, and its words without the output.
_EXPORTS = {
    "llama": (0, _LLAMA),
    "llama-int4": (0, [*_LLAMA, "--precision=int4"]),
    "over-budget": (3, [*_LLAMA, "--precision=int8", "--max-error=1e-12"]),
    "digits": (0, [_DIGITS]),
    "encoder-decoder": (0, [str(ROOT / "tests/checkpoints/fixtures/t5")]),
    "refused": (1, [str(_PT2 / "unsupported.pt2")]),
    "missing": (1, ["missing.pt2"]),
    "differs": (3, [_DIGITS, "--rtol=0", "--atol=0"]),
    "not-checked": (0, [str(_PT2 / "vmap_random.pt2")]),
    "no-verify": (0, [_DIGITS, "--no-verify"]),
}


class _Mean(torch.nn.Module):
    """A trace keeps the example's `len(x)`, which only the live model can show."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.sum(0) / len(x)


def _run(words: list[str], name: str, status: int, folder: Path) -> None:
    done = subprocess.run(
        [os.environ["FERRY_PROGRAM"], *words, f"--report={folder / name}.html"],
        capture_output=True,
        text=True,
    )
    if done.returncode != status:
        raise RuntimeError(f"{name} exits with {done.returncode}, not {status}: {done.stderr}")


def _export_in_python(folder: Path) -> None:
    def export(model: torch.nn.Module, name: str, input_name: str, **options: bool) -> None:
        ferry.export(
            model,
            torch.randn(4, 3),
            folder / f"{name}.onnx",
            input_names=[input_name],
            dynamic_axes={input_name: {0: "rows"}},
            report=folder / f"{name}.html",
            **options,
        )

    export(torch.nn.Sequential(torch.nn.Linear(3, 8), torch.nn.GELU()), "live", "x")
    with contextlib.suppress(ferry.VerificationError):
        export(_Mean(), "live-differs", "x", dynamo=False)


def _export_markup(folder: Path) -> None:
    """Markup is the name of the file, of an input, of a weight and of a module."""
    quoted = '"' + MARKUP.replace('"', '\\"') + '"'
    source = folder / "<i>x.txt"
    source.write_text(
        f"graph(%{quoted}: f32[2]) {{\n"
        '  %"<b>w.weight" = constant(f32[2]{1, 2})\n'
        f'  %y = aten::mul(%{quoted}, %"<b>w.weight") loc("<b>.py":7, module={quoted})\n'
        f'  %z = aten::tanh(%y) loc("<b>.py":8, module={quoted})\n'
        "  return %z\n}\n"
    )
    _run(["export", str(source), f"--output={folder / 'markup.onnx'}"], "markup", 0, folder)


def make_all(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, (status, words) in _EXPORTS.items():
        output = folder / (name if Path(words[0]).is_dir() else f"{name}.onnx")
        _run(["export", *words, f"--output={output}"], name, status, folder)
    _run(["verify", _DIGITS, str(folder / "digits.onnx")], "verify", 0, folder)
    _export_markup(folder)
    torch.manual_seed(0)
    with warnings.catch_warnings(action="ignore"):
        _export_in_python(folder)
