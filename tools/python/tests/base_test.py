"""What the tests of the Python package share."""

import tempfile
import unittest
import warnings
from pathlib import Path

import ferry
import numpy as np
import torch
from ferry import _native


def module(forward, **members):
    """A module with this `forward`, whose first parameter is `self`."""
    result = type("Model", (torch.nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(result, name, member)
    return result


def shapes(ports):
    return {port["name"]: port["shape"] for port in ports}


class ExportTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.folder / "model.onnx"
        self.warnings = self.enterContext(warnings.catch_warnings(record=True))
        warnings.simplefilter("always")
        torch.manual_seed(0)

    def export(self, model, args, **options):
        return ferry.export(model, args, self.path, **options)

    def warned(self):
        ours = [each for each in self.warnings if each.category is ferry.ExportWarning]
        return "\n".join(str(each.message) for each in ours)

    def files(self):
        return sorted(path.name for path in self.folder.iterdir())

    def inspect(self):
        return _native.run(["inspect", str(self.path)])

    def run_file(self, inputs):
        """Runs the written file without the package's own tensor files."""
        with tempfile.TemporaryDirectory() as folder:
            np.savez(f"{folder}/in.npz", **{name: x.numpy() for name, x in inputs.items()})
            _native.run(["run", str(self.path), "--inputs=in.npz", "-o", "out.npz"], folder)
            with np.load(f"{folder}/out.npz") as outputs:
                return {name: torch.from_numpy(x) for name, x in outputs.items()}
