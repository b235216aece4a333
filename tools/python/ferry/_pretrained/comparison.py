"""Compares a folder's graphs with the live model, both used as an application uses them.

A decoder gets a prompt and then further tokens, and each side keeps its own cache.
"""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from .._caches import INPUT_NAME, OUTPUT_NAME
from .._call import Call
from .._live import run_export
from .._quantization import is_quantized
from .._report import Report
from .._results import VerificationError
from .._sizes import Point
from .._verdict import Verdict
from . import graphs, modules, samples
from .live_model import Kind, LiveModel

Tensors = dict[str, torch.Tensor]

# Batch size, and the number of tokens in each step.
_GENERATIONS = ((3, (7, 1, 1)), (1, (1, 5, 1)))
# Batch size and length of an encoder's input.
_SOURCES = ((3, 13), (1, 4))
_FLOATS = {"f32": torch.float32, "f16": torch.float16}


@dataclasses.dataclass(frozen=True)
class _Graph:
    path: Path
    report: dict[str, Any]

    def shapes(self, side: str) -> dict[str, list[int | str]]:
        return {port["name"]: port["shape"] for port in self.report[side]}

    def run(self, offered: Mapping[str, torch.Tensor], point: Point) -> Tensors:
        inputs = []
        for port in self.report["inputs"]:
            x = offered[port["name"]]
            inputs.append(x.to(_FLOATS.get(port["dtype"], x.dtype)))
        names = list(self.shapes("outputs"))
        outputs = run_export(self.path, inputs, len(names), point)
        return {
            name: x.float() if x.is_floating_point() else x
            for name, x in zip(names, outputs, strict=True)
        }


@dataclasses.dataclass(frozen=True)
class _Case:
    """`in_pytorch(part, inputs)` and `in_export(inputs)` must give the same tensors."""

    point: Point
    inputs: Tensors
    part: torch.nn.Module
    in_pytorch: Callable[[Any, Tensors], Tensors]
    in_export: Callable[[Tensors], Tensors]


class _Reference(torch.nn.Module):
    """A case as one module, which the measurement of rounding can copy and disturb."""

    def __init__(self, case: _Case) -> None:
        super().__init__()
        self.part = case.part
        self._use = case.in_pytorch

    def forward(self, **inputs: torch.Tensor) -> Tensors:
        return self._use(self.part, inputs)


def compare(
    live: LiveModel, folder: Path, report: dict[str, Any], precision: str | None, findings: Report
) -> Verdict:
    """Raises VerificationError for a difference."""
    verdict = Verdict.of([torch.float32], precision)
    findings.watch(verdict, is_quantized(precision))
    for case in _CASES[live.kind](live, folder, report):
        call = Call(_Reference(case), (), case.inputs)
        with call.prepared(evaluation_mode=True):
            try:
                with verdict.running_export(case.point):
                    expected = call.run(call.tensors)
            except VerificationError:
                raise
            except Exception as error:
                verdict.note_failure(case.point, error)
                continue
            with verdict.running_export(case.point):
                actual = case.in_export(case.inputs)
            verdict.judge(
                case.point, call, call.tensors, expected, [actual[n] for n, _ in expected]
            )
    return verdict


def _encoder_cases(live: LiveModel, folder: Path, report: dict[str, Any]) -> Iterator[_Case]:
    graph = _Graph(folder / graphs.MODEL, report)
    shapes, taken = graph.shapes("outputs"), graph.shapes("inputs")
    token_axes = (
        taken["attention_mask"] if "input_ids" in taken and "attention_mask" in taken else None
    )

    def of_use(outputs: Tensors, inputs: Tensors) -> Tensors:
        """The file's outputs, without what they hold at padded positions."""
        if extra := [name for name in shapes if name not in outputs]:
            raise VerificationError(f"the export has an output {extra[0]}, and the live model none")
        return {
            name: outputs[name][inputs["attention_mask"] != 0]
            if shape[:2] == token_axes
            else outputs[name]
            for name, shape in shapes.items()
        }

    def in_export(point: Point, inputs: Tensors) -> Tensors:
        return of_use(graph.run(inputs, point), inputs)

    for point, inputs in _sources(live, graph):
        yield _Case(
            point,
            inputs,
            modules.Encoder(live),
            lambda part, given: of_use(part(**given), given),
            functools.partial(in_export, point),
        )


def _decoder_cases(live: LiveModel, folder: Path, report: dict[str, Any]) -> Iterator[_Case]:
    graph = _Graph(folder / graphs.MODEL, report)
    for batch, steps in _GENERATIONS:
        point = {"batch_size": batch, "sequence_length": steps[0], "steps": len(steps)}
        ids = samples.tokens(live, batch, sum(steps))
        padding = 2 * torch.arange(batch)[:, None]
        mask = (torch.arange(sum(steps)) >= padding).long()
        inputs = {"input_ids": ids, "attention_mask": mask}
        if live.takes("position_ids"):
            inputs["position_ids"] = (mask.cumsum(1) - 1).clamp(min=0)
        yield _Case(
            point,
            inputs,
            modules.Decoder(live.model),
            functools.partial(_decode_in_pytorch, steps),
            functools.partial(_decode_in_export, graph, point, steps),
        )


def _encoder_decoder_cases(
    live: LiveModel, folder: Path, report: dict[str, Any]
) -> Iterator[_Case]:
    encoder = _Graph(folder / graphs.ENCODER, report["parts"][0])
    decoder = _Graph(folder / graphs.DECODER, report)
    for (point, source), (_, steps) in zip(_sources(live, encoder), _GENERATIONS, strict=False):
        batch = len(next(iter(source.values())))
        point = {**point, "steps": len(steps)}
        yield _Case(
            point,
            {
                **source,
                "decoder_input_ids": samples.tokens(live, batch, sum(steps), for_decoder=True),
            },
            live.model,
            functools.partial(_translate_in_pytorch, steps),
            functools.partial(_translate_in_export, encoder, decoder, point, steps),
        )


_CASES = {
    Kind.ENCODER: _encoder_cases,
    Kind.DECODER: _decoder_cases,
    Kind.ENCODER_DECODER: _encoder_decoder_cases,
}


def _sources(live: LiveModel, graph: _Graph) -> Iterator[tuple[Point, Tensors]]:
    shapes = graph.shapes("inputs")
    if live.example_inputs is None:
        choices = [samples.encoder_inputs(live, list(shapes), *sizes, shapes) for sizes in _SOURCES]
    elif set(shapes) == set(live.example_inputs):
        choices = [live.example_inputs]
    else:
        raise ValueError(f"example_inputs must have the export's inputs: {', '.join(shapes)}")
    for inputs in choices:
        sizes = (
            pair for name in shapes for pair in zip(shapes[name], inputs[name].shape, strict=True)
        )
        yield {name: size for name, size in sizes if isinstance(name, str)}, inputs


def _spans(steps: Sequence[int]) -> Iterator[tuple[str, slice]]:
    """For each step, the name of its result and its tokens."""
    bounds = itertools.pairwise([0, *itertools.accumulate(steps)])
    for number, (start, end) in enumerate(bounds, 1):
        yield f"logits of step {number}", slice(start, end)


def _in_step(inputs: Tensors, span: slice) -> Tensors:
    """The mask also covers the tokens before."""
    return {
        name: x[:, : span.stop] if name == "attention_mask" else x[:, span]
        for name, x in inputs.items()
    }


def _decode_in_pytorch(steps: Sequence[int], decoder: Any, inputs: Tensors) -> Tensors:
    mask = inputs["attention_mask"]
    # Where positions are given, a padded row must behave as that row alone.
    groups = [(slice(None), 0)]
    if "position_ids" in inputs:
        groups = [(slice(row, row + 1), int((mask[row] == 0).sum())) for row in range(len(mask))]
    results: dict[str, list[torch.Tensor]] = {name: [] for name, _ in _spans(steps)}
    for rows, padding in groups:
        group, cache = {name: x[rows, padding:] for name, x in inputs.items()}, None
        for name, span in _spans([steps[0] - padding, *steps[1:]]):
            outputs = decoder(**_in_step(group, span), past_key_values=cache)
            results[name].append(outputs["logits"][group["attention_mask"][:, span] != 0])
            cache = outputs["present"]
    return {name: torch.cat(rows) for name, rows in results.items()}


def _decode_in_export(
    graph: _Graph, point: Point, steps: Sequence[int], inputs: Tensors
) -> Tensors:
    mask = inputs["attention_mask"]
    logits = _run_steps(graph, point, steps, inputs, {})
    return {name: logits[name][mask[:, span] != 0] for name, span in _spans(steps)}


def _translate_in_pytorch(steps: Sequence[int], model: Any, inputs: Tensors) -> Tensors:
    source = {name: x for name, x in inputs.items() if name != "decoder_input_ids"}
    states = modules.SourceEncoder(model.get_encoder())(**source)["last_hidden_state"]
    results, cache = {}, None
    for name, span in _spans(steps):
        ids = inputs["decoder_input_ids"][:, span]
        outputs = modules.TargetDecoder(model)(ids, states, source.get("attention_mask"), cache)
        results[name], cache = outputs["logits"], outputs["present"]
    return results


def _translate_in_export(
    encoder: _Graph, decoder: _Graph, point: Point, steps: Sequence[int], inputs: Tensors
) -> Tensors:
    constant = {"encoder_hidden_states": encoder.run(inputs, point)["last_hidden_state"]}
    if "attention_mask" in inputs:
        constant["encoder_attention_mask"] = inputs["attention_mask"]
    return _run_steps(decoder, point, steps, {"input_ids": inputs["decoder_input_ids"]}, constant)


def _run_steps(
    graph: _Graph, point: Point, steps: Sequence[int], inputs: Tensors, constant: Tensors
) -> Tensors:
    """The logits of each step, starting from an empty cache."""
    batch = len(inputs["input_ids"])
    cache = {
        name: torch.zeros(batch, *(size if isinstance(size, int) else 0 for size in shape[1:]))
        for name, shape in graph.shapes("inputs").items()
        if name.startswith(INPUT_NAME)
    }
    results = {}
    for name, span in _spans(steps):
        outputs = graph.run({**_in_step(inputs, span), **constant, **cache}, point)
        results[name] = outputs["logits"]
        for past in cache:
            # The loaders keep cross-attention's cache from the first step.
            if span.start == 0 or ".encoder." not in past:
                cache[past] = outputs[past.replace(INPUT_NAME, OUTPUT_NAME)]
    return results
