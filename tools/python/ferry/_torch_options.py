"""The remaining keywords of torch.onnx.export."""

import difflib
from collections.abc import Iterable
from typing import Any

# For each, the values that ask for nothing else than what Ferry does.
_ACCEPTED: dict[str, tuple[Any, ...]] = {
    "autograd_inlining": (True,),
    "custom_opsets": (None, {}),
    "custom_translation_table": (None, {}),
    "do_constant_folding": (True,),
    "dump_exported_program": (False,),
    "export_modules_as_functions": (False,),
    "export_params": (True,),
    "fallback": (False,),
    "keep_initializers_as_inputs": (False, None),
    "operator_export_type": ("ONNX",),
    "profile": (False,),
    "training": ("EVAL", "PRESERVE"),
}


def check(options: dict[str, Any], own_keywords: Iterable[str]) -> None:
    for name, value in options.items():
        if name not in _ACCEPTED:
            near = difflib.get_close_matches(name, [*own_keywords, *_ACCEPTED], n=1)
            hint = f"; did you mean {near[0]!r}?" if near else ""
            raise TypeError(f"export() got an unexpected keyword argument {name!r}{hint}")
        if _plain(value) not in _ACCEPTED[name]:
            accepted = " or ".join(map(str, _ACCEPTED[name]))
            raise ValueError(f"{name}={value!r} cannot be honoured; it must be {accepted}")


def keeps_training_mode(options: dict[str, Any]) -> bool:
    return _plain(options.get("training")) == "PRESERVE"


def _plain(value: Any) -> Any:
    """An enumerator's name, or any other value itself."""
    return getattr(value, "name", value)
