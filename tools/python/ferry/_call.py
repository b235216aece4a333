"""A model with its example arguments, seen as a function of flat tensors."""

import contextlib
import copy
import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import torch
from torch.export import ExportedProgram
from torch.utils import _pytree as pytree

from . import _caches
from ._results import CaptureError

_Parameter = inspect.Parameter


@dataclasses.dataclass(frozen=True)
class CacheArgument:
    """One of transformers' caches. In a Call's arguments, a dict of its tensors stands for it."""

    path: str
    name: str  # What the names of its inputs start with.
    with_encoder: bool


class Call:
    """The tensors among the arguments are the inputs. Other values are built into the export.

    Attributes:
        arguments: The arguments by name, the positional ones first.
        tensors: The inputs, depth first.
        paths: The dotted path of each input: "features.user".
        samples: For each input, values that it may hold: its own, unless it is an empty cache.
    """

    def __init__(self, model: Any, args: Any, kwargs: Mapping[str, Any] | None) -> None:
        self.model = model
        self.function = model
        if isinstance(model, ExportedProgram):
            self.function = model.module()
            if isinstance(args, tuple) and not args and not kwargs and model.example_inputs:
                args, kwargs = model.example_inputs
        elif not isinstance(model, torch.nn.Module | torch.jit.ScriptFunction):
            raise TypeError(
                "model must be a torch.nn.Module, an ExportedProgram or a ScriptFunction, "
                f"not {type(model).__name__}"
            )
        # What torch.compile returns hides the signature, and a trace cannot enter it.
        elif hasattr(model, "_orig_mod"):
            self.model = self.function = model._orig_mod
        self.signature = _signature_of(self.function)
        self.args, self.kwargs = _split(self.signature, args, kwargs)
        self.arguments = _by_name(self.signature, self.args, self.kwargs)
        if isinstance(model, ExportedProgram):
            # Its inputs are in the order in which it was given its keywords.
            order = model.call_spec.in_spec.child(1).context
            if set(order) == set(self.kwargs):
                self.kwargs = {name: self.kwargs[name] for name in order}
                self.arguments = _by_name(self.signature, self.args, self.kwargs)
        self.returns_cache = False  # Known once the model has run.
        self._fresh_cache: Callable[[], Any] | None = None
        # A program that takes a cache was captured with the class registered as a container.
        self._is_cache = (
            (lambda _: False) if isinstance(model, ExportedProgram) else _caches.is_cache
        )
        self._replace_caches()
        for path, leaf in _named_leaves(self.arguments):
            members = {} if torch.is_tensor(leaf) else getattr(leaf, "__dict__", {})
            if any(map(torch.is_tensor, pytree.tree_leaves(dict(members)))):
                raise TypeError(
                    f"{path} is a {type(leaf).__name__}, whose tensors would be built into the "
                    "export; pass a dict, or register the class with torch.utils._pytree"
                )

    def _replace_caches(self) -> None:
        named = _named_leaves(self.arguments, self._is_cache)
        # The arguments by name have their leaves in the same order.
        self._leaves, self._structure = pytree.tree_flatten(
            (self.args, self.kwargs), self._is_cache
        )
        self._cache_at: dict[int, CacheArgument] = {}
        count = sum(map(self._is_cache, self._leaves))
        for index, (path, leaf) in enumerate(named):
            if self._is_cache(leaf):
                name = _caches.INPUT_NAME if count == 1 else path
                self._cache_at[index] = CacheArgument(path, name, _caches.has_encoder(leaf))
                self._leaves[index] = _caches.given_layers(leaf, path)
        self.caches = list(self._cache_at.values())
        self._bind(self._leaves)

    def _bind(self, leaves: list[Any]) -> None:
        self._leaves = leaves
        self.args, self.kwargs = pytree.tree_unflatten(leaves, self._structure)
        self.arguments = _by_name(self.signature, self.args, self.kwargs)
        named = [pair for pair in _named_leaves(self.arguments) if torch.is_tensor(pair[1])]
        self.paths = [path for path, _ in named]
        for cache in self.caches:
            self.paths = [
                cache.name + path.removeprefix(cache.path) if _is_in(path, cache.path) else path
                for path in self.paths
            ]
        self.tensors: list[torch.Tensor] = [tensor for _, tensor in named]
        self.samples = self.tensors

    def inputs_of(self, cache: CacheArgument) -> list[int]:
        return [index for index, path in enumerate(self.paths) if _is_in(path, cache.name)]

    def complete_caches(self) -> None:
        """Runs the model once, to learn the layers and heads that an empty cache will have."""
        if not self.caches:
            self._fresh_cache = self._cache_in_place_of_own()
            return
        leaves = self._leaves_with(copies(self.tensors), for_capture=False)
        args, kwargs = pytree.tree_unflatten(leaves, self._structure)
        with self.buffers_restored(), torch.no_grad():
            self.function(*args, **kwargs)
        examples, samples = list(self._leaves), list(self._leaves)
        for index, cache in self._cache_at.items():
            samples[index] = _caches.layers_of(leaves[index], cache.path)
            examples[index] = _caches.completed(self._leaves[index], samples[index], cache.path)
        self._bind(examples)
        filled = filter(torch.is_tensor, pytree.tree_leaves(samples))
        self.samples = [x if x.numel() else y for x, y in zip(self.tensors, filled, strict=True)]

    def _cache_in_place_of_own(self) -> Callable[[], Any] | None:
        """A cache that the model makes for itself may drop tokens, so it is given an empty one."""
        name = _caches.INPUT_NAME
        if name not in self.signature.parameters or name in self.arguments:
            return None
        args, kwargs = self.arguments_with(copies(self.tensors))
        with self.buffers_restored(), torch.no_grad():
            leaves = pytree.tree_leaves(self.function(*args, **kwargs), self._is_cache)
        for cache in filter(self._is_cache, leaves):
            if any(cache.is_sliding):
                return functools.partial(_caches.rebuilt, {}, _caches.has_encoder(cache), False)
        return None

    def arguments_with(
        self, tensors: Sequence[Any], for_capture: bool = False
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The positional and keyword arguments, with other inputs in them."""
        return pytree.tree_unflatten(self._leaves_with(tensors, for_capture), self._structure)

    def _leaves_with(self, tensors: Sequence[Any], for_capture: bool) -> list[Any]:
        given = iter(tensors)
        leaves = pytree.tree_map_only(torch.Tensor, lambda _: next(given), self._leaves)
        for index, cache in self._cache_at.items():
            leaves[index] = _caches.rebuilt(leaves[index], cache.with_encoder, for_capture)
        return leaves

    def __call__(
        self, tensors: Sequence[torch.Tensor], for_capture: bool = False
    ) -> list[tuple[str, torch.Tensor]]:
        """Runs the model, and returns its outputs with their default names."""
        args, kwargs = self.arguments_with(tensors, for_capture)
        if self._fresh_cache:
            kwargs[_caches.INPUT_NAME] = self._fresh_cache()
        result = self.function(*args, **kwargs)
        keyed = isinstance(result, Mapping) or any(
            hasattr(result, mark) for mark in ("_fields", "__dataclass_fields__")
        )
        leaves = _named_leaves(result if keyed else {"output": result}, self._is_cache)
        caches = sum(self._is_cache(leaf) for _, leaf in leaves)
        self.returns_cache = caches > 0
        outputs = []
        for path, leaf in leaves:
            if isinstance(leaf, int | float):
                exact = torch.float64 if isinstance(leaf, float) else None
                leaf = torch.full((), leaf, dtype=exact)
            if torch.is_tensor(leaf):
                outputs.append((path, leaf))
            elif self._is_cache(leaf):
                name = _caches.OUTPUT_NAME if caches == 1 else path
                outputs += _named_leaves({name: _caches.layers_of(leaf, path)})
            elif not isinstance(leaf, str | None):
                raise CaptureError(
                    f"the model returns {path} as a {type(leaf).__name__}, which is not made of "
                    "tensors\n  Have the model leave it out, "
                    "or register its class with torch.utils._pytree."
                )
        return outputs

    def run(self, tensors: Sequence[torch.Tensor]) -> list[tuple[str, torch.Tensor]]:
        """The same, but leaves the inputs and the model's buffers as they were."""
        with self.buffers_restored(), torch.no_grad():
            return [(name, output.clone()) for name, output in self(copies(tensors))]

    def in_float64(self) -> "Call":
        """The same call of a copy of the model whose weights are float64."""
        wider = copy.copy(self)
        if isinstance(self.function, torch.nn.Module):
            wider.function = copy.deepcopy(self.function).double()
        return wider

    def in_float32(self) -> "Call":
        """The same call as after `model.float()`, which leaves the user's model as it is."""
        converted = copy.copy(self)
        converted._bind(pytree.tree_map_only(torch.Tensor, _as_float32, self._leaves))
        buffers = [each for module in self.modules() for each in module.buffers(recurse=False)]
        if any(map(_is_other_float, (*self.weights(), *buffers))):
            converted.function = copy.deepcopy(self.function).float()
            if self.model is self.function:
                converted.model = converted.function
        return converted

    def modules(self) -> list[torch.nn.Module]:
        return list(self.function.modules()) if isinstance(self.function, torch.nn.Module) else []

    def weights(self) -> list[torch.Tensor]:
        return [each for module in self.modules() for each in module.parameters(recurse=False)]

    @contextlib.contextmanager
    def buffers_restored(self) -> Iterator[None]:
        saved = [
            (module, name, buffer, buffer.detach().clone())
            for module in self.modules()
            for name, buffer in module.named_buffers(recurse=False, remove_duplicate=False)
        ]
        try:
            yield
        finally:
            for module, name, buffer, value in saved:
                setattr(module, name, buffer)
                if not torch.equal(buffer, value):
                    buffer.detach().copy_(value)

    @contextlib.contextmanager
    def prepared(self, evaluation_mode: bool) -> Iterator[None]:
        """Sets up torch and the model for an export, and then undoes that."""
        training = [each for each in self.modules() if getattr(each, "training", False)]
        fast_path = torch.backends.mha.get_fastpath_enabled()
        try:
            # No capture sees that path, and it gives other values where a sequence is padded.
            torch.backends.mha.set_fastpath_enabled(False)
            for module in training:
                module.training = not evaluation_mode
            with torch.random.fork_rng(devices=[]):
                yield
        finally:
            torch.backends.mha.set_fastpath_enabled(fast_path)
            for module in training:
                module.training = True


def copies(tensors: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Also parts a tensor that is passed twice, which a capture would take for one input."""
    return [tensor.detach().clone() for tensor in tensors]


def dotted(path: pytree.KeyPath) -> str:
    fields = ("key", "name", "idx")  # Each kind of step has one of them.
    return ".".join(str(getattr(step, f)) for step in path for f in fields if hasattr(step, f))


def _named_leaves(tree: Any, is_leaf: Callable[[Any], bool] | None = None) -> list[tuple[str, Any]]:
    return [(dotted(path), leaf) for path, leaf in pytree.tree_flatten_with_path(tree, is_leaf)[0]]


def _is_in(path: str, container: str) -> bool:
    return path.startswith(container + ".")


def _is_other_float(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.dtype != torch.float32


def _as_float32(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if _is_other_float(tensor) else tensor


def _signature_of(function: Any) -> inspect.Signature:
    forward = getattr(function, "forward", function)
    if not hasattr(forward, "schema"):
        return inspect.signature(forward)
    return inspect.Signature(
        [
            _Parameter(
                each.name,
                _Parameter.POSITIONAL_OR_KEYWORD,
                default=each.default_value if each.has_default_value() else _Parameter.empty,
            )
            for each in forward.schema.arguments
            if each.name != "self"
        ]
    )


def _split(
    signature: inspect.Signature, args: Any, kwargs: Mapping[str, Any] | None
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """A last dict holds keywords, as for torch.onnx.export, if the model takes it that way."""
    args = tuple(args) if type(args) in (tuple, list) else (args,)
    if not kwargs and args and isinstance(args[-1], Mapping):
        with contextlib.suppress(TypeError):
            signature.bind(*args[:-1], **args[-1])
            return args[:-1], dict(args[-1])
    try:
        signature.bind(*args, **(kwargs or {}))
    except TypeError as error:
        names = ", ".join(signature.parameters)
        raise TypeError(f"the arguments do not fit forward({names}): {error}") from None
    return args, dict(kwargs or {})


def _by_name(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    return {**signature.bind_partial(*args).arguments, **kwargs}
