"""Keeps a capture of transformers' default attention valid for a single token."""

import contextlib
import sys
from collections.abc import Iterator
from typing import Any

import torch


@contextlib.contextmanager
def for_any_length() -> Iterator[None]:
    """That attention asks `length > 1 and mask is None`, and torch.export would record the first
    answer as a condition on the length, although with a mask it decides nothing.
    """
    library = sys.modules.get("transformers.modeling_utils")
    functions = getattr(library, "ALL_ATTENTION_FUNCTIONS", None)
    if functions is None:
        yield
        return
    usual = functions["sdpa"]

    def attention(
        module: Any,
        query: Any,
        key: Any,
        value: Any,
        attention_mask: Any,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        length = query.shape[2]
        with contextlib.ExitStack() as stack:
            if attention_mask is not None and isinstance(length, torch.SymInt):
                stack.enter_context(length.node.shape_env.suppress_guards())
            return usual(module, query, key, value, attention_mask, *args, **kwargs)

    functions["sdpa"] = attention
    try:
        yield
    finally:
        # The entry hid the library's own, or else replaced one that the user had made.
        del functions["sdpa"]
        if functions.get("sdpa") is not usual:
            functions["sdpa"] = usual
