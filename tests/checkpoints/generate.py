"""Saves tiny Hugging Face checkpoints with transformers' results for them.

    python tests/checkpoints/generate.py [OUT]    # Needs transformers 5, sentence-transformers 6.

Besides the checkpoint, the folder of each case holds:
    expected.safetensors    `input.NAME` and `output.NAME`, computed in float32.
    task                    The value of `--task`, if the case needs one.
    one_pass                Present if all tokens must be fed at once, not in steps.
"""

import copy
import shutil
import sys
import zlib
from pathlib import Path

import decoder_cases
import encoder_cases
import encoder_decoder_cases
import quantized_cases
import torch
import transformers as hf
from case import SMALL_ROW, Case
from edits import write_json
from expected import expected_tensors
from safetensors.torch import save_file
from torch import nn

CASES = (
    decoder_cases.CASES | encoder_cases.CASES | encoder_decoder_cases.CASES | quantized_cases.CASES
)


@torch.no_grad()
def randomize(model: nn.Module) -> None:
    """Gives every weight a visible effect, and keeps activations of order 1."""
    for path, weight in model.named_parameters():
        owner, _, name = path.rpartition(".")
        module = model.get_submodule(owner)
        kind = type(module).__name__
        if name == "bias":
            weight.normal_(0, 0.3)
        elif "Norm" in kind:  # Gemma adds 1 to the weight.
            weight.normal_(0 if "Gemma" in kind else 1, 0.3)
        elif "relative_attention_bias" in path:
            weight.normal_(0, 1.5)
        elif isinstance(module, nn.Embedding):
            weight.normal_(0, 0.5)
            weight[0 if "token_type" in path else SMALL_ROW] *= 0.004
        elif isinstance(module, nn.Conv1d | nn.Conv2d):
            weight.normal_(0, weight[0].numel() ** -0.5)
        else:  # GPT-2's Conv1D is a transposed Linear.
            weight.normal_(0, weight.shape[0 if kind == "Conv1D" else -1] ** -0.5)
    if hasattr(model, "final_logits_bias"):
        model.final_logits_bias.normal_(0, 0.5)


def save_checkpoint(case: Case, folder: Path) -> None:
    architecture = getattr(hf, case.architecture)
    model = architecture(architecture.config_class(**copy.deepcopy(case.settings)))
    randomize(model)
    model.to(getattr(torch, case.dtype)).save_pretrained(
        folder, max_shard_size=case.shard_size, save_original_format=not case.module_names
    )
    if folder.name != "llama":
        (folder / "generation_config.json").unlink(missing_ok=True)
    if case.verbatim:
        header = {
            "architectures": [case.architecture],
            "model_type": model.config.model_type,
            "torch_dtype": case.dtype,
        }
        write_json(folder / "config.json", header | case.settings)
    for edit in case.edits:
        edit(folder)


def save_case(case: Case, folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    torch.manual_seed(zlib.crc32(folder.name.encode()))  # A new case changes no other.
    save_checkpoint(case, folder)
    save_file(expected_tensors(case, folder), folder / "expected.safetensors")
    for edit in case.final_edits:
        edit(folder)
    if case.task:
        (folder / "task").write_text(case.task)
    if case.one_pass:
        (folder / "one_pass").touch()


if __name__ == "__main__":
    out = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "fixtures"
    torch.set_num_threads(1)
    hf.logging.set_verbosity_error()
    hf.logging.disable_progress_bar()
    for name, case in CASES.items():
        save_case(case, out / name)
