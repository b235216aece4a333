"""The description of one fixture."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# Changes a saved checkpoint folder in place.
Edit = Callable[[Path], None]

# Every embedding table is close to zero in this row. Only there is the input of a norm small
# enough for an epsilon of 1e-5 to give another result than one of 1e-6.
SMALL_ROW = 3


@dataclass(frozen=True)
class Case:
    # The class of transformers that saves the checkpoint.
    architecture: str
    settings: dict[str, Any]
    edits: Sequence[Edit] = ()
    # These follow the run of transformers, which could not load their result.
    final_edits: Sequence[Edit] = ()
    # config.json holds `settings` as they are spelled, and no defaults.
    verbatim: bool = False
    dtype: str = "bfloat16"
    shard_size: str = "1GB"
    # Stores weights under transformers 5's module names, not those of published checkpoints.
    module_names: bool = False
    # The value of `--task`, and the class that does that task if `architecture` does not.
    task: str = ""
    loaded_as: str = ""
    # The checkpoint has no weights for the pooler.
    no_pooler: bool = False
    # Rotary frequencies depend on the length, so decoding in steps gives other results.
    one_pass: bool = False
    # The number of tokens that an encoder gets.
    length: int = 11
