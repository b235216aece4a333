"""Saves what Transformers computes for the BERT tests.

    python examples/bert/generate.py    # Needs torch and transformers.

tiny.safetensors has the results of a small random model, and minilm.safetensors
those of sentence-transformers/all-MiniLM-L6-v2 (Apache-2.0).
"""

from pathlib import Path

import torch
from safetensors.torch import save_file
from transformers import AutoTokenizer, BertConfig, BertModel

FOLDER = Path(__file__).parent
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
INPUTS = ("input_ids", "attention_mask", "token_type_ids")


def results(model: BertModel, batches: list[dict[str, torch.Tensor]]) -> dict[str, torch.Tensor]:
    tensors: dict[str, torch.Tensor] = {}
    for run, batch in enumerate(batches):
        output = model.eval()(**batch)
        tensors |= {f"{run}.in.{i}": batch[name] for i, name in enumerate(INPUTS)}
        tensors |= {f"{run}.out.{i}": output[i].detach() for i in range(2)}
    return tensors


def random_batch(batch: int, length: int) -> dict[str, torch.Tensor]:
    mask = torch.arange(length) < torch.randint(1, length + 1, (batch, 1))
    values = (torch.randint(50, (batch, length)), mask.long(), torch.randint(2, (batch, length)))
    return dict(zip(INPUTS, values, strict=True))


def main() -> None:
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=50,
        max_position_embeddings=20,
        hidden_size=8,
        num_attention_heads=2,
        intermediate_size=12,
        num_hidden_layers=2,
        initializer_range=0.5,
    )
    tiny = BertModel(config)
    weights = {name: tensor.contiguous() for name, tensor in tiny.state_dict().items()}
    save_file(weights, FOLDER / "tiny_weights.safetensors")
    batches = [random_batch(1, 1), random_batch(3, 20)]
    save_file(results(tiny, batches), FOLDER / "tiny.safetensors")

    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    texts = [["The ferry leaves at noon."], ["Hello.", "Boats cross the strait all day long."]]
    batches = [dict(tokenizer(text, padding=True, return_tensors="pt")) for text in texts]
    save_file(results(BertModel.from_pretrained(MINILM), batches), FOLDER / "minilm.safetensors")


if __name__ == "__main__":
    main()
