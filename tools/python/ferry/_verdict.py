"""Judges an export's outputs against the live model's, and records what was not checked."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

import torch

from ._call import Call
from ._compare import Tolerance, difference, is_small_error
from ._results import ExportError, VerificationError, describe
from ._sizes import Point, label
from ._trials import TrialLog
from ._uncertainty import Uncertainty


@dataclasses.dataclass
class Verdict:
    tolerance: Tolerance
    # The coarser type in which the user asked the export to compute.
    precision: torch.dtype | None
    agreed: list[Point] = dataclasses.field(default_factory=list)
    # For each reason, what was not checked.
    gaps: dict[str, list[str]] = dataclasses.field(default_factory=dict)
    trials: TrialLog = dataclasses.field(default_factory=TrialLog)

    @classmethod
    def of(
        cls,
        dtypes: Iterable[torch.dtype],
        precision: str | None,
        rtol: float | None = None,
        atol: float | None = None,
    ) -> "Verdict":
        if precision == "fp16":
            return cls(Tolerance.of([*dtypes, torch.float16], rtol, atol), torch.float16)
        return cls(Tolerance.of(dtypes, rtol, atol), None)

    def judge(
        self,
        point: Point,
        call: Call,
        inputs: Sequence[torch.Tensor],
        expected: Sequence[tuple[str, torch.Tensor]],
        actual: Sequence[torch.Tensor],
        is_random: bool = False,
    ) -> None:
        """Raises VerificationError unless `actual` is what `call` gave for `inputs`."""
        if is_random:
            self._note(f"the values at {label(point)}", "where the model is random")
        is_checked = not is_random
        self.trials.begin(point, "not_checked")
        tolerance = None if is_random else self.tolerance
        uncertainty = Uncertainty(call, inputs, [want for _, want in expected], self.precision)
        for (name, want), got, slack in zip(expected, actual, uncertainty.slack, strict=True):
            if difference(want, got, tolerance) is None:
                self.trials.add_output(
                    point, name, want, got, "not_checked" if is_random else "passed"
                )
                continue
            while problem := difference(want, got, tolerance, slack):
                if not (tolerance and tolerance.by_typical_size and uncertainty.measure_again()):
                    self.trials.add_output(point, name, want, got, "differs", problem)
                    self.trials.end(point, "differs")
                    raise VerificationError(
                        f"at {label(point)}, {name} differs from the live model: {problem}"
                    )
            is_small = is_small_error(want, got, self.tolerance)
            self.trials.add_output(point, name, want, got, "passed" if is_small else "not_checked")
            if not is_small:
                is_checked = False
                self._note(
                    f"{name} at {label(point)}",
                    "where the live model's own rounding is as large as the difference",
                )
        if is_checked:
            self.agreed.append(point)
            self.trials.end(point, "passed")

    @contextlib.contextmanager
    def running_export(self, point: Point) -> Iterator[None]:
        """Records a difference that leaves no outputs to judge."""
        try:
            yield
        except VerificationError as error:
            self.trials.begin(point, "differs", str(error))
            raise

    def note_failure(self, point: Point, error: Exception) -> None:
        cause = describe(error).splitlines()[0]
        self._note(label(point), f"where the live model fails with {cause}")
        self.trials.begin(point, "not_checked", f"the live model fails with {cause}")

    def note_ties(self, point: Point) -> None:
        self._note(
            f"the values at {label(point)}",
            "where PyTorch and the export round quantized activations to other levels",
        )
        self.trials.begin(point, "not_checked", "quantized activations round to other levels")

    def not_checked(self) -> list[str]:
        """One line for each reason."""
        return [
            f"{items[0]}{f' and {len(items) - 1} more' if items[1:] else ''}, {reason}"
            for reason, items in self.gaps.items()
        ]

    def require_complete(self) -> None:
        if self.gaps:
            raise ExportError(
                "verification is strict, and this was not checked: "
                + "\n  and this: ".join(self.not_checked())
            )

    def _note(self, what: str, reason: str) -> None:
        self.gaps.setdefault(reason, []).append(what)
