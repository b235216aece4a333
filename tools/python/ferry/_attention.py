"""Adjusts transformers' attention while a model is captured."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from typing import Any

import torch


@contextlib.contextmanager
def for_any_length() -> Iterator[None]:
    """Keeps a capture of the default attention valid for a single token.

    That attention asks `length > 1 and mask is None`, and torch.export would record the first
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

    with _replaced(functions, "sdpa", attention):
        yield


@contextlib.contextmanager
def provably_causal() -> Iterator[None]:
    """Has eager attention hide later keys deeper than padding, as the native decoders do.

    Otherwise a query that sees only padding attends to later keys too, which no causal kernel can
    reproduce. The results change only at padded positions.
    """
    from transformers.masking_utils import ALL_MASK_ATTENTION_FUNCTIONS

    usual = ALL_MASK_ATTENTION_FUNCTIONS["eager"]

    def mask(*args: Any, **kwargs: Any) -> Any:
        given = usual(*args, **kwargs)
        if given is None or given.dtype != torch.float32:
            return given
        queries, keys = given.shape[-2:]
        is_later = torch.arange(keys) > torch.arange(queries)[:, None] + (keys - queries)
        return torch.where(is_later, given, torch.where(given < 0, -1e30, 0.0))

    with _replaced(ALL_MASK_ATTENTION_FUNCTIONS, "eager", mask):
        yield


@contextlib.contextmanager
def _replaced(functions: Any, name: str, replacement: Callable[..., Any]) -> Iterator[None]:
    usual = functions[name]
    functions[name] = replacement
    try:
        yield
    finally:
        # The entry hid the library's own, or else replaced one that the user had made.
        del functions[name]
        if functions.get(name) is not usual:
            functions[name] = usual
