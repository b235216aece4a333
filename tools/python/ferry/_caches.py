"""Converts transformers' key-value caches to dicts of tensors, and back.

transformers is never imported here: whoever has a cache has imported it already.
"""

import functools
import sys
from typing import Any

import torch
from torch.utils import _pytree as pytree

from ._compare import Tolerance, difference
from ._results import CaptureError

INPUT_NAME, OUTPUT_NAME = "past_key_values", "present"
BATCH_AXIS, LENGTH_AXIS = 0, 2

# For each layer {"key", "value"}, or those under "decoder" and "encoder".
Layers = dict[int, dict[str, Any]]


def is_cache(value: Any) -> bool:
    library = _library()
    return library is not None and isinstance(value, library.Cache)


def has_encoder(cache: Any) -> bool:
    return type(cache) is _library().EncoderDecoderCache


def given_layers(cache: Any, path: str) -> Layers:
    """The tensors of an argument. There are none until a model has used the cache."""
    for part in _parts(cache, path).values():
        for index, layer in enumerate(part.layers):
            held = 0 if _is_unused(layer) else layer.keys.shape[LENGTH_AXIS]
            if held != layer.get_seq_length():
                raise CaptureError(
                    f"layer {index} of {path} holds only the last {held} of its "
                    f"{layer.get_seq_length()} tokens, and an export keeps them all\n"
                    "  Start from DynamicCache() without a config, which drops no tokens."
                )
    return layers_of(cache, path)


def layers_of(cache: Any, path: str) -> Layers:
    tensors = {
        name: {
            index: {"key": layer.keys, "value": layer.values}
            for index, layer in enumerate(part.layers)
            if not _is_unused(layer)
        }
        for name, part in _parts(cache, path).items()
    }
    if not has_encoder(cache):
        return tensors["decoder"]
    return {
        index: {name: part[index] for name, part in tensors.items() if index in part}
        for index in tensors["decoder"]
    }


def rebuilt(layers: Layers, with_encoder: bool, for_capture: bool) -> Any:
    """A new cache of these tensors, whose layers drop no tokens.

    The part for cross-attention starts empty, so the model computes it again. One that the model
    found filled would give a graph that cannot take the first step.
    """
    library = _library()
    cache = library.DynamicCache()
    layer_class = _unguarded_layer() if for_capture else library.DynamicLayer
    cache.layers.extend(layer_class() for _ in range(max(layers, default=-1) + 1))
    for index, tensors in layers.items():
        tensors = tensors["decoder"] if with_encoder else tensors
        layer = cache.layers[index]
        layer.lazy_initialization(tensors["key"], tensors["value"])
        layer.keys, layer.values = tensors["key"], tensors["value"]
    return library.EncoderDecoderCache(cache, library.DynamicCache()) if with_encoder else cache


def completed(given: Layers, after_run: Layers, path: str) -> Layers:
    """The given tensors, and one without tokens for each that only a run of the model showed."""
    if not after_run:
        raise CaptureError(f"the model leaves {path} empty; leave it out, or pass use_cache=True")
    known = dict(pytree.tree_flatten_with_path(given)[0])

    def example(keys: pytree.KeyPath, computed: torch.Tensor) -> torch.Tensor:
        tensor = known.get(keys, computed.narrow(LENGTH_AXIS, 0, 0).clone())
        is_recomputed = keys[1].key == "encoder" and tensor.numel() > 0
        if is_recomputed and difference(tensor, computed, Tolerance.of([tensor.dtype], None, None)):
            raise CaptureError(
                f"{path} holds other keys and values for cross-attention than the model computes "
                "from its arguments, as an export does at each step\n"
                "  Pass the encoder's inputs or outputs from which the cache was made."
            )
        return tensor

    return pytree.tree_map_with_path(example, after_run)


def _library() -> Any:
    return sys.modules.get("transformers.cache_utils")


def _parts(cache: Any, path: str) -> dict[str, Any]:
    library = _library()
    parts = {"decoder": cache}
    if has_encoder(cache):
        parts = {"decoder": cache.self_attention_cache, "encoder": cache.cross_attention_cache}
    # A subclass may hold more than keys and values.
    known = (library.DynamicLayer, library.DynamicSlidingWindowLayer, _unguarded_layer())
    for part in parts.values():
        others = [each for each in getattr(part, "layers", ()) if type(each) not in known]
        if type(part) is not library.DynamicCache or others:
            kind = type(part).__name__ + (f" with a {type(others[0]).__name__}" if others else "")
            raise CaptureError(
                f"{path} is a {kind}, and Ferry takes only a DynamicCache of keys and values, "
                "or an EncoderDecoderCache of two\n  Use one of those, or use_cache=False."
            )
    return parts


def _is_unused(layer: Any) -> bool:
    return layer.keys is None or layer.keys.dim() <= LENGTH_AXIS


@functools.cache
def _unguarded_layer() -> Any:
    def get_seq_length(self: Any) -> int:
        # transformers first asks whether the layer is empty, and a capture keeps the answer.
        return 0 if _is_unused(self) else self.keys.shape[LENGTH_AXIS]

    return type("UnguardedLayer", (_library().DynamicLayer,), {"get_seq_length": get_seq_length})
