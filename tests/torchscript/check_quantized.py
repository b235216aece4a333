"""Compares exports of torchvision's quantized models, in ONNX Runtime, with PyTorch.

python tests/torchscript/check_quantized.py bazel-bin/tools/ferry [MODEL...]

It prints the table of docs/torchscript.md, and needs torch, torchvision and onnxruntime on x86-64.
The weights are random.
"""

import argparse
import io
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import torch.ao.nn.quantized as nnq
from torch import Tensor, nn
from torch.ao import quantization
from torchvision.models import quantization as zoo

# Each has the engine of its published weights.
MODELS = {
    "resnet18": "x86",
    "resnet50": "x86",
    "resnext101_32x8d": "x86",
    "shufflenet_v2_x1_0": "x86",
    "googlenet": "x86",
    "inception_v3": "x86",
    "mobilenet_v2": "qnnpack",
    "mobilenet_v3_large": "qnnpack",
}
IMAGES = (4, 3, 80, 80)


def quantized(name: str) -> nn.Module:
    auxiliary = {"aux_logits": False} if name in ("googlenet", "inception_v3") else {}
    model = getattr(zoo, name)(**auxiliary)
    # Without statistics of their own, the norms would let the signal die out.
    for norm in model.modules():
        if isinstance(norm, nn.BatchNorm2d):
            norm.momentum = None
    model.train()(torch.randn(16, *IMAGES[1:]))
    model.eval().fuse_model()
    model.qconfig = quantization.get_default_qconfig(torch.backends.quantized.engine)
    quantization.prepare(model, inplace=True)(torch.randn(16, *IMAGES[1:]))
    return quantization.convert(model)


class SeparateLayers(nn.Module):
    """Gives each layer of a model the input that it has in PyTorch, so that no error spreads."""

    def __init__(self, model: nn.Module, images: Tensor) -> None:
        super().__init__()
        calls: list[tuple[nn.Module, Tensor]] = []
        hooks = [
            layer.register_forward_pre_hook(lambda me, given: calls.append((me, given[0].clone())))
            for layer in model.modules()
            if isinstance(layer, nnq.Conv2d | nnq.Linear)
        ]
        model(images)
        for hook in hooks:
            hook.remove()
        self.layers = nn.ModuleList(layer for layer, _ in calls)
        self.grids = [(x.q_scale(), x.q_zero_point(), x.dtype) for _, x in calls]
        self.example = tuple(x.dequantize().contiguous() for _, x in calls)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            layer(torch.quantize_per_tensor(x, *grid)).int_repr()
            for layer, x, grid in zip(self.layers, inputs, self.grids, strict=True)
        )


def archive_of(model: nn.Module, inputs: tuple[Tensor, ...]) -> bytes:
    archive = io.BytesIO()
    torch.jit.save(torch.jit.trace(model, inputs, check_trace=False), archive)
    return archive.getvalue()


def run_export(ferry: str, archive: bytes, inputs: tuple[Tensor, ...]) -> list[np.ndarray]:
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "model.pt"), Path(folder, "model.onnx")
        source.write_bytes(archive)
        specs = [f"--input=f32{list(x.shape)}" for x in inputs]
        command: list[str | Path] = [ferry, "export", source, "-o", output, "--no-verify", *specs]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        session = onnxruntime.InferenceSession(output)
    ports = session.get_inputs()
    return session.run(None, {port.name: x.numpy() for port, x in zip(ports, inputs, strict=True)})


def compare(ferry: str, name: str) -> list[str]:
    torch.manual_seed(0)
    torch.backends.quantized.engine = engine = MODELS[name]
    model, images = quantized(name), torch.randn(IMAGES)

    layers = SeparateLayers(model, images)
    exported = run_export(ferry, archive_of(layers, layers.example), layers.example)
    pairs = zip(exported, layers(*layers.example), strict=True)
    gaps = np.concatenate([abs(got - want.int().numpy()).ravel() for got, want in pairs])

    archive, logits = archive_of(model, (images,)), model(images).numpy()
    step = layers.layers[-1].scale
    ours = run_export(ferry, archive, (images,))[0]
    torch.backends.quantized.engine = "qnnpack" if engine == "x86" else "x86"
    theirs = torch.jit.load(io.BytesIO(archive))(images).numpy()
    in_steps = [abs(ours - logits).mean(), abs(theirs - logits).mean(), logits.std()]
    cells = [name, engine, f"{(gaps > 0).mean():.3%}", str(gaps.max())]
    return cells + [f"{each / step:.1f}" for each in in_steps]


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("ferry")
    parser.add_argument("models", nargs="*", default=list(MODELS))
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Model | Engine | Layers | Largest gap | Logits | The other engine | Deviation |")
    for name in options.models:
        print("|", " | ".join(compare(options.ferry, name)), "|", flush=True)


if __name__ == "__main__":
    main()
