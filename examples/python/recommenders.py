"""Exports torch-rechub's DIN and DSSM, which take one dict of features.

Needs torch-rechub. Writes din.onnx and dssm.onnx in the current folder.
"""

import ferry
import torch
from torch.export import Dim
from torch_rechub.basic.features import SequenceFeature, SparseFeature
from torch_rechub.models.matching import DSSM
from torch_rechub.models.ranking import DIN

VOCABULARY, WIDTH = 1000, 16
MLP = {"dims": [64, 32]}


def main() -> None:
    user, item = (SparseFeature(name, VOCABULARY, WIDTH) for name in ("user", "item"))

    def history(pooling: str) -> SequenceFeature:
        return SequenceFeature("history", VOCABULARY, WIDTH, pooling, "item", padding_idx=0)

    models = {
        "din": DIN([user], [history("concat")], [item], MLP, MLP),
        "dssm": DSSM([user, history("mean")], [item], MLP, MLP),
    }
    features = {
        "user": torch.randint(VOCABULARY, (4,)),
        "item": torch.randint(VOCABULARY, (4,)),
        "history": torch.randint(VOCABULARY, (4, 10)),
    }
    batch, length = Dim("batch"), Dim("length")
    shapes = {"user": [batch], "item": [batch], "history": [batch, length]}
    for name, model in models.items():
        ferry.export(
            model,
            (features,),
            f"{name}.onnx",
            input_names=list(features),
            output_names=["score"],
            dynamic_shapes=(shapes,),
            verbose=True,
        )


if __name__ == "__main__":
    main()
