"""Adds the comparison with the live model to the native program's report, and writes that."""

import contextlib
import json
import os
import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from . import _native
from ._results import ExportError, ExportWarning, VerificationError, describe

if TYPE_CHECKING:  # `export_pretrained` must work without torch.
    from ._verdict import Verdict

_SUFFIXES = (".html", ".md", ".json")


class Report:
    """Gathers what an export finds. Without a folder for its drafts, it does nothing."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._drafts: dict[str, Path] = {}
        self._verdict: Verdict | None = None
        self._before_rounding = False
        self._gaps: list[str] = []
        self._notes: list[str] = []
        self.output: Path | None = None
        self.task: str | None = None

    def draft(self, graph: str = "") -> Path | None:
        """Where the JSON report of this graph's file goes, or else that of the whole export."""
        if self._folder is None:
            return None
        self._drafts.pop("", None)  # A capture takes the place of a refusal.
        return self._drafts.setdefault(graph, self._folder / f"draft-{graph}.json")

    def watch(self, verdict: "Verdict", before_rounding: bool) -> None:
        """Reports what `verdict` goes on to find."""
        verdict.trials.measures_errors = self._folder is not None
        self._verdict, self._before_rounding = verdict, before_rounding

    def add_gap(self, what: str) -> None:
        self._gaps.append(what)

    def add_note(self, note: str) -> None:
        self._notes.append(note)

    def as_json(self, source: str, error: Exception | None) -> dict[str, Any]:
        graphs = [
            {**json.loads(draft.read_bytes()), "source": source, "output": name}
            for name, draft in self._drafts.items()
            if draft.exists()
        ]
        whole = graphs.pop() if graphs else {"source": source}
        whole["parts"] = [{**part, "source": source} for part in graphs or whole.get("parts", [])]
        whole["task"] = whole.get("task") or self.task
        whole["warnings"] = whole.get("warnings", []) + self._notes
        differs = isinstance(error, VerificationError)
        # If the native program failed, its own comparison is what found the difference.
        whole["live"] = self._live(whole.get("live"), differs and whole.get("ok", False))
        whole["output"] = str(self.output) if self.output else None
        whole["ok"] = error is None
        if error is not None:
            whole["exit_code"] = _native.FOUND_A_DIFFERENCE if differs else 1
            whole["error"] = str(error) if isinstance(error, ExportError) else describe(error)
        return whole

    def _live(self, earlier: dict[str, Any] | None, differs: bool) -> dict[str, Any] | None:
        """`earlier` is what the export of a captured graph has found already."""
        if self._verdict is None and not self._gaps:
            return earlier
        trials = list(earlier["trials"]) if earlier else []
        gaps = (earlier["not_checked"] if earlier else []) + self._gaps
        if self._verdict is not None:
            trials += self._verdict.trials.as_json(self._before_rounding)
            gaps += self._verdict.not_checked()
        outcome = "differs" if differs else "not_checked" if gaps else "passed"
        return {"outcome": outcome, "trials": trials, "not_checked": gaps}


@contextlib.contextmanager
def reporting(path: str | os.PathLike[str] | None, source: str) -> Iterator[Report]:
    """Writes the report to `path`, if there is one, however the export ends."""
    if path is None:
        yield Report(None)
        return
    path = Path(path).absolute()
    if path.suffix.lower() not in _SUFFIXES:
        raise ExportError(f"the name of a report must end in .html, .md or .json, unlike '{path}'")
    with tempfile.TemporaryDirectory(prefix="ferry-") as folder:
        report = Report(Path(folder))
        try:
            yield report
        except Exception as error:
            _write(report.as_json(source, error), Path(folder), path)
            raise
        _write(report.as_json(source, None), Path(folder), path)


def _write(report: dict[str, Any], scratch: Path, path: Path) -> None:
    """A failure must neither undo an export nor hide its error."""
    whole = scratch / "whole.json"
    try:
        whole.write_bytes(json.dumps(report, ensure_ascii=False).encode(errors="replace"))
        _native.run(["report", str(whole), f"--output={path}"])
    except (ExportError, OSError) as error:
        warnings.warn(f"the report was not written: {error}", ExportWarning, stacklevel=1)
