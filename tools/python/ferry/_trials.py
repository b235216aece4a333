"""Records the trials against the live model, in the form that a report's JSON has."""

import math
from typing import Any, Literal

import torch

from ._compare import largest_errors
from ._sizes import Point, label

Outcome = Literal["passed", "not_checked", "differs"]


class TrialLog:
    def __init__(self) -> None:
        # Measuring takes time, so only a report asks for it.
        self.measures_errors = False
        self._trials: dict[str, dict[str, Any]] = {}

    def begin(self, point: Point, outcome: Outcome, detail: str | None = None) -> None:
        """Replaces an earlier trial at this point."""
        inputs = label(point)
        self._trials[inputs] = dict(inputs=inputs, outcome=outcome, detail=detail, outputs=[])

    def add_output(
        self,
        point: Point,
        name: str,
        want: torch.Tensor,
        got: torch.Tensor,
        outcome: Outcome,
        detail: str | None = None,
    ) -> None:
        if not self.measures_errors:
            return
        # JSON has no infinity.
        absolute, relative = (x if math.isfinite(x) else None for x in largest_errors(want, got))
        self._trials[label(point)]["outputs"].append(
            {
                "name": name,
                "outcome": outcome,
                "max_absolute_error": absolute,
                "max_relative_error": relative,
                "detail": detail,
            }
        )

    def end(self, point: Point, outcome: Outcome) -> None:
        self._trials[label(point)]["outcome"] = outcome

    def as_json(self, before_rounding: bool) -> list[dict[str, Any]]:
        device = f"PyTorch {torch.__version__}" + (", before rounding" if before_rounding else "")
        return [{**trial, "device": device} for trial in self._trials.values()]
