"""The examples of docs/python.md and docs/deploying.md."""

import contextlib
import re
import shutil
from pathlib import Path

from base_test import ExportTest
from ferry import _native

ROOT = Path(__file__).parents[3]


class DocsTest(ExportTest):
    def test_the_examples_run(self):
        page = (ROOT / "docs/python.md").read_text()
        examples = re.findall(r"^```python\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        names = {"__name__": __name__}
        with contextlib.chdir(self.folder):
            exec("\n".join(examples), names)
        self.assertEqual(self.files(), ["decoder.onnx", "model.onnx", "ranker.onnx"])
        self.assertEqual(self.warned(), "")
        self.assertIn(f"```text\n{names['cause']}", page)

    def test_the_steps_of_a_deployment_run(self):
        for name in ["model.pt2", "images.npz"]:
            shutil.copy(ROOT / "examples/digits" / name, self.folder)
        page = (ROOT / "docs/deploying.md").read_text()
        # The first step made model.pt2, and the last section downloads a model.
        steps = page[page.index("## 2. ") : page.index("## Starting from a checkpoint")]
        blocks = re.findall(r"^```(python|sh)\n(.*?)^```", steps, re.MULTILINE | re.DOTALL)
        with contextlib.chdir(self.folder):
            for language, code in blocks:
                if language == "python":
                    exec(code, {"__name__": __name__})
                else:
                    for line in code.replace("\\\n", "").splitlines():
                        _native.run(line.split()[1:])
        self.assertLessEqual({"digits.onnx", "small.onnx", "report.html"}, set(self.files()))
