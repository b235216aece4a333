"""How the program learns of the runtimes that pip has installed."""

import os
import sys
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from ferry import _native


class RuntimesTest(unittest.TestCase):
    def setUp(self):
        folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.library = folder / "openvino/libs/libopenvino_c.so.2651"
        self.library.parent.mkdir(parents=True)
        self.library.touch()
        (folder / "openvino/__init__.py").write_text("raise ImportError")
        self.enterContext(mock.patch.object(sys, "path", [str(folder), *sys.path]))
        self.enterContext(mock.patch.dict(os.environ))

    def test_finds_a_library_without_importing_its_package(self):
        os.environ.pop("FERRY_OPENVINO", None)
        self.assertEqual(_native.environment()["FERRY_OPENVINO"], str(self.library))

    def test_keeps_the_library_that_the_user_chose(self):
        os.environ["FERRY_OPENVINO"] = "mine.so"
        self.assertEqual(_native.environment()["FERRY_OPENVINO"], "mine.so")
