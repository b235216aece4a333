"""Completes the dynamic axes of a call that takes a key-value cache."""

import dataclasses
from collections.abc import Sequence

from ._caches import BATCH_AXIS, LENGTH_AXIS
from ._call import Call
from ._shapes import Axis

PAST, ENCODER_PAST = "past_sequence_length", "past_encoder_sequence_length"


def completed(call: Call, declared: Sequence[Axis]) -> list[Axis]:
    """A cache that is not declared gets a dynamic length, and the batch of the other inputs."""
    axes = list(declared)
    for cache in call.caches:
        inputs = call.inputs_of(cache)
        encoder = [index for index in inputs if call.paths[index].split(".")[-2] == "encoder"]
        if not declared or not inputs:
            continue
        if not any(each.input in inputs for each in declared):
            suffix = "" if cache is call.caches[0] else f"_{call.caches.index(cache)}"
            axes += [Axis(index, LENGTH_AXIS, PAST + suffix) for index in inputs]
            if batch := _batch_axis(call, declared, inputs[0]):
                axes += [dataclasses.replace(batch, input=index) for index in inputs]
        # One entry stands for all tensors, but cross-attention has a length of its own.
        past = _find(axes, inputs[0], LENGTH_AXIS)
        if past is None:
            continue
        for index in encoder:
            if (own := _find(axes, index, LENGTH_AXIS)) and own.size == past.size:
                axes[axes.index(own)] = Axis(index, LENGTH_AXIS, ENCODER_PAST)
        if len(call.caches) == 1:
            axes = _with_mask_length(call, axes, past, "decoder_" if encoder else "")
    return axes


def lengths(call: Call) -> list[tuple[int, int]]:
    """The input and axis of each length that is 0 in an empty cache."""
    return [(index, LENGTH_AXIS) for cache in call.caches for index in call.inputs_of(cache)]


def _find(axes: Sequence[Axis], index: int, axis: int) -> Axis | None:
    return next((each for each in axes if (each.input, each.axis) == (index, axis)), None)


def _batch_axis(call: Call, axes: Sequence[Axis], index: int) -> Axis | None:
    rows = call.tensors[index].shape[BATCH_AXIS]
    first = (each for each in axes if each.axis == BATCH_AXIS)
    return next((each for each in first if len(call.tensors[each.input]) == rows), None)


def _with_mask_length(call: Call, axes: list[Axis], past: Axis, prefix: str) -> list[Axis]:
    """The mask covers the cache and the new tokens, which no Dim can express."""
    new = [prefix + name for name in ("input_ids", "inputs_embeds") if prefix + name in call.paths]
    if not new or prefix + "attention_mask" not in call.paths:
        return axes
    mask, tokens = call.paths.index(prefix + "attention_mask"), call.paths.index(new[0])
    count = call.tensors[tokens].shape[1]
    total = call.tensors[past.input].shape[LENGTH_AXIS] + count
    given, length = _find(axes, mask, 1), _find(axes, tokens, 1)
    size = length.size if length else str(count)
    has_own_name = given is not None and given.size not in (None, size)
    if call.tensors[mask].shape[1:] != (total,) or has_own_name or None in (size, past.size):
        return axes
    return [each for each in axes if each is not given] + [Axis(mask, 1, f"{past.size} + {size}")]
