"""Trains the classifier in model.pt2, and saves ten held-out images beside it.

    python examples/digits/train.py    # Needs torch and scikit-learn.

The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin and
C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.
"""

import re
from pathlib import Path

import numpy as np
import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

FOLDER = Path(__file__).parent
HELD_OUT = 297


class Digits(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(1, 12, 3, padding=1),
            nn.BatchNorm2d(12),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(12, 24, 3, padding=1),
            nn.ReLU(),
        )
        self.classify = nn.Linear(24 * 4 * 4, 10)

    def forward(self, image: Tensor) -> dict[str, Tensor]:
        scores = self.classify(self.features(image / 16).flatten(1))
        return {"digit": scores.argmax(1), "log_probabilities": scores.log_softmax(1)}


def main() -> None:
    torch.manual_seed(0)
    data = load_digits()
    images = torch.tensor(data.images, dtype=torch.float32).unsqueeze(1)
    labels = torch.tensor(data.target)
    model = Digits()
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(20):
        for batch in torch.randperm(len(images) - HELD_OUT).split(50):
            optimizer.zero_grad()
            predicted = model(images[batch])["log_probabilities"]
            nn.functional.nll_loss(predicted, labels[batch]).backward()
            optimizer.step()
    optimizer.zero_grad()
    images, labels = images[-HELD_OUT:], labels[-HELD_OUT:]
    print("held-out accuracy:", (model.eval()(images)["digit"] == labels).float().mean().item())

    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(model, (images[:2].clone(),), dynamic_shapes=shapes)
    for node in program.graph.nodes:  # PyTorch records source files with their folders.
        node.meta["stack_trace"] = re.sub(
            r'File "[^"]*/', 'File "', node.meta.get("stack_trace") or ""
        )
        node.meta.pop("from_node", None)
    torch.export.save(program, FOLDER / "model.pt2")
    one_of_each = [int((labels == digit).nonzero()[-1]) for digit in range(10)]
    np.savez(FOLDER / "images.npz", image=images[one_of_each].numpy())


if __name__ == "__main__":
    main()
