"""The arguments that `export` and `export_pretrained` share."""

from typing import Any


def check(verify: Any, precision: Any, opset: Any) -> None:
    if isinstance(verify, str) and verify != "strict":
        raise ValueError(f"verify must be True, False or 'strict', not {verify!r}")
    if precision not in (None, "fp32", "fp16", "int8", "int4"):
        raise ValueError(
            f"precision must be 'fp32', 'fp16', 'int8', 'int4' or None, not {precision!r}"
        )
    if isinstance(opset, bool) or not isinstance(opset, int | None):
        raise TypeError(f"opset_version must be an integer or None, not {opset!r}")


def as_flags(values: dict[str, Any]) -> list[str]:
    return [
        f"--{name}" if value is True else f"--{name}={value}"
        for name, value in values.items()
        if value is not None and value is not False
    ]
