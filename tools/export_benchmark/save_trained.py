"""Saves three trained models, with data for compare_quantized.py.

NAME.calibration.npz is for a quantizer. NAME.test.npz has inputs of another origin, and under
`expected` PyTorch's output for them in float32. Needs torch, transformers, timm and scikit-learn.
"""

import argparse
from importlib import resources
from pathlib import Path
from pydoc_data import topics

import huggingface_hub
import numpy as np
import timm
import torch
import transformers
from sklearn.datasets import load_sample_images
from torchvision.transforms import v2

SAMPLES = 32


def save_text_model(name: str, folder: Path, length: int, tests: int) -> None:
    other_formats = ["onnx/*", "openvino/*", "runs/*", "*.bin", "*.h5", "*.ot"]
    huggingface_hub.snapshot_download(name, local_dir=folder, ignore_patterns=other_formats)
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    config = transformers.AutoConfig.from_pretrained(folder)
    is_decoder = config.architectures[0].endswith("CausalLM")

    def rows(text: str, count: int) -> dict[str, np.ndarray]:
        whole = tokenizer(text, return_tensors="np", verbose=False)
        return {key: ids[0, : count * length].reshape(count, length) for key, ids in whole.items()}

    manual = "\n".join(topics.topics.values())
    np.savez(f"{folder}.calibration.npz", **rows(manual, SAMPLES))
    test = rows(
        (resources.files("sklearn.datasets.descr") / "twenty_newsgroups.rst").read_text(), tests
    )
    loader = transformers.AutoModelForCausalLM if is_decoder else transformers.AutoModel
    model = loader.from_pretrained(folder, dtype=torch.float32)
    expected = model(**{key: torch.from_numpy(ids) for key, ids in test.items()})[0]
    np.savez(f"{folder}.test.npz", expected=expected.numpy(), **test)


def save_image_model(name: str, stem: Path) -> None:
    model = timm.create_model(name, pretrained=True).eval()
    prepare = v2.Compose(
        [
            v2.ToImage(),
            v2.RandomResizedCrop(224),
            v2.ToDtype(torch.float32, scale=True),
            v2.Normalize(model.pretrained_cfg["mean"], model.pretrained_cfg["std"]),
        ]
    )
    photographs = [each.copy() for each in load_sample_images().images]
    calibration, test = torch.stack([prepare(each) for each in SAMPLES * photographs]).chunk(2)
    np.savez(f"{stem}.calibration.npz", x=calibration.numpy())
    np.savez(f"{stem}.test.npz", x=test.numpy(), expected=model(test).numpy())
    axes = ({0: torch.export.Dim.DYNAMIC},)
    program = torch.export.export(model, (test[:2].clone(),), dynamic_shapes=axes)
    torch.export.save(program, f"{stem}.pt2")


@torch.no_grad()
def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    torch.manual_seed(0)
    save_text_model("HuggingFaceTB/SmolLM2-135M-Instruct", folder / "smollm2", 256, tests=4)
    save_text_model("sentence-transformers/all-MiniLM-L6-v2", folder / "minilm", 128, tests=8)
    save_image_model("resnet50.a1_in1k", folder / "resnet50")


if __name__ == "__main__":
    main()
