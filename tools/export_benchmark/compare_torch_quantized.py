"""Times exports of models that PyTorch has quantized, beside those of their float originals.

They take turns in ONNX Runtime on one thread. Needs torch, torchvision, transformers and
onnxruntime. The weights are random.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import torch
import torchvision
import transformers
from save_models import FirstOutput
from timing import bind_inputs, least_milliseconds, open_on_one_thread, show
from torch import Tensor, nn
from torch.ao import quantization


def resnet18() -> tuple[list[nn.Module], Tensor]:
    model, image = torchvision.models.quantization.resnet18().eval(), torch.randn(1, 3, 224, 224)
    model.fuse_model()
    model.qconfig = quantization.get_default_qconfig("x86")
    observed = quantization.prepare(model)
    observed(image)
    return [model, quantization.convert(observed)], image


def small_bert() -> tuple[list[nn.Module], Tensor]:
    config = transformers.BertConfig(num_hidden_layers=6, hidden_size=384, intermediate_size=1536)
    model = FirstOutput(transformers.BertModel(config)).eval()
    return [model, quantization.quantize_dynamic(model)], torch.randint(1000, (1, 128))


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ferry", default="bazel-bin/tools/ferry")
    ferry = parser.parse_args().ferry
    for make in (resnet18, small_bert):
        models, example = make()
        spec = f"--input={'f32' if example.is_floating_point() else 'i64'}{list(example.shape)}"
        calls, sizes = [], []
        for model in models:
            with tempfile.TemporaryDirectory() as folder:
                source, output = Path(folder, "model.pt"), Path(folder, "model.onnx")
                torch.jit.trace(model, example, check_trace=False).save(source)
                command = [ferry, "export", source, "-o", output, spec]
                subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
                sizes.append(f"{output.stat().st_size / 1e6:.0f} MB")
                calls.append(bind_inputs(open_on_one_thread(output), [example.numpy()]))
        show(f"{make.__name__} ({', '.join(sizes)})", least_milliseconds(calls, 40))


if __name__ == "__main__":
    main()
