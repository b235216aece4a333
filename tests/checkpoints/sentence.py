"""Writes and runs folders of sentence-transformers."""

import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch
import transformers as hf
from case import Edit
from edits import to_pickle, write_json
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import (
    Dense,
    Normalize,
    Pooling,
    Transformer,
)
from tokenizers import Tokenizer
from tokenizers.models import WordLevel
from torch import Tensor, nn

WIDTH = 16
LEGACY_MODES = ("cls_token", "mean_tokens", "max_tokens", "mean_sqrt_len_tokens")


def copy_with_tokenizer(folder: Path, copy: str) -> None:
    """sentence-transformers cannot load a folder without a tokenizer, though none is used."""
    shutil.copytree(folder, copy, dirs_exist_ok=True)
    words = Tokenizer(WordLevel({"?": 0}, unk_token="?"))
    hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="?").save_pretrained(copy)


def current_layout(modules: Callable[[], list[nn.Module]]) -> Edit:
    """Adds the files that sentence-transformers writes for `modules` after the transformer."""

    def edit(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as saved:
            copy_with_tokenizer(folder, source)
            model = SentenceTransformer(modules=[Transformer(source), *modules()], device="cpu")
            model.save(saved, create_model_card=False)
            for path in Path(saved).iterdir():
                if path.is_dir():
                    shutil.copytree(path, folder / path.name)
                elif path.name == "modules.json" or "sentence" in path.name:
                    shutil.copy(path, folder)

    return edit


def legacy_layout(*modes: str, dense: bool = False) -> Edit:
    """Adds pooling, perhaps a dense layer, and normalization, as version 2 wrote them."""

    def edit(folder: Path) -> None:
        kinds = ["Transformer", "Pooling", *(["Dense"] if dense else []), "Normalize"]
        modules = [
            {
                "idx": i,
                "name": str(i),
                "path": f"{i}_{kind}" if i else "",
                "type": f"sentence_transformers.models.{kind}",
            }
            for i, kind in enumerate(kinds)
        ]
        write_json(folder / "modules.json", modules)
        text = {"max_seq_length": 16, "do_lower_case": False}
        write_json(folder / "sentence_bert_config.json", text)
        flags = {f"pooling_mode_{mode}": mode in modes for mode in (*LEGACY_MODES, *modes)}
        write_json(folder / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH} | flags)
        if dense:
            (folder / "2_Dense").mkdir()
            Dense(WIDTH * len(modes), 6, False, nn.Identity()).save(str(folder / "2_Dense"))
            to_pickle({})(folder / "2_Dense")
            config = {
                "in_features": WIDTH * len(modes),
                "out_features": 6,
                "bias": False,
                "activation_function": "torch.nn.modules.linear.Identity",
            }
            write_json(folder / "2_Dense/config.json", config)

    return edit


def all_modes() -> list[nn.Module]:
    # They are concatenated in this order, which is not the legacy layout's.
    modes = ("max", "lasttoken", "cls", "weightedmean", "mean_sqrt_len_tokens")
    return [Pooling(WIDTH, modes), Dense(WIDTH * len(modes), 10), Normalize()]


def last_token() -> list[nn.Module]:
    return [Pooling(WIDTH, "lasttoken"), Normalize()]


def residual_dense() -> list[nn.Module]:
    return [
        Pooling(WIDTH, "mean"),
        Dense(WIDTH, WIDTH, activation_function=nn.GELU(), use_residual=True),
        Dense(WIDTH, 6, activation_function=nn.ReLU(), use_residual=True),
    ]


def sentence_embedding(folder: Path, inputs: dict[str, Tensor]) -> Tensor:
    with tempfile.TemporaryDirectory() as copy:
        copy_with_tokenizer(folder, copy)
        options = {"dtype": torch.float32, "attn_implementation": "eager"}
        model = SentenceTransformer(copy, device="cpu", model_kwargs=options, local_files_only=True)
        return model.eval()(dict(inputs))["sentence_embedding"]
