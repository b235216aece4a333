"""The examples of docs/python.md."""

import contextlib
import re
from pathlib import Path

from base_test import ExportTest


class DocsTest(ExportTest):
    def test_the_examples_run(self):
        page = (Path(__file__).parents[3] / "docs/python.md").read_text()
        examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        names = {"__name__": __name__}
        with contextlib.chdir(self.folder):
            exec("\n".join(examples), names)
        self.assertEqual(self.files(), ["decoder.onnx", "model.onnx", "ranker.onnx"])
        self.assertEqual(self.warned(), "")
        self.assertIn(f"```text\n{names['cause']}", page)
