"""The comparison with the live model, in the report."""

import json
from unittest import mock

import ferry
import torch
from base_test import ExportTest, module
from models_test import tiny

ROWS = {"x": {0: "rows"}}


class ReportTest(ExportTest):
    def setUp(self):
        super().setUp()
        self.report = self.folder / "report.json"

    def read(self):
        return json.loads(self.report.read_text())

    def trials(self):
        return [(each["inputs"], each["outcome"]) for each in self.read()["live"]["trials"]]


class ModuleTest(ReportTest):
    def test_has_the_errors_that_were_measured(self):
        model = module(lambda self, x: x * (1.001 if torch.jit.is_tracing() else 1.0))
        x = torch.full((4,), 2.0)
        self.export(model, x, dynamo=False, rtol=0.01, report=self.report)
        report = self.read()
        self.assertEqual((report["source"], report["output"]), ("Model", str(self.path)))
        self.assertEqual(report["live"]["outcome"], "passed")
        [trial] = report["live"]["trials"]
        self.assertAlmostEqual(trial["outputs"][0]["max_absolute_error"], 0.002, delta=1e-6)
        self.assertAlmostEqual(trial["outputs"][0]["max_relative_error"], 0.001, delta=1e-6)

    def test_a_difference_changes_the_verdict(self):
        model, x = module(lambda self, x: x.sum(0) / len(x)), torch.randn(4, 3)
        for report in (self.report, self.folder / "report.md"):
            with self.assertRaises(ferry.VerificationError) as raised:
                self.export(model, x, dynamic_axes=ROWS, dynamo=False, report=report)
        report = self.read()
        self.assertEqual((report["ok"], report["exit_code"], report["output"]), (False, 3, None))
        self.assertEqual(report["error"], str(raised.exception))
        self.assertEqual(report["verification"]["outcome"], "passed")
        self.assertEqual(report["live"]["outcome"], "differs")
        self.assertEqual(self.trials(), [("rows=4", "passed"), ("rows=1", "differs")])
        self.assertIn("## Differs from the live model", (self.folder / "report.md").read_text())

    def test_a_gap_in_the_live_comparison_alone_changes_the_verdict(self):
        model = module(lambda self, x: x.clone() if torch.jit.is_tracing() else (x + 1e6) - 1e6)
        report = self.folder / "report.md"
        self.export(model, torch.rand(100), dynamo=False, report=report)
        self.assertRegex(report.read_text(), "(?s)## Partly checked.*live model's own rounding")
        with self.assertRaises(ferry.ExportError):
            self.export(model, torch.rand(100), dynamo=False, verify="strict", report=report)
        self.assertIn("## Failed", report.read_text())

    def test_says_that_a_quantized_export_is_compared_before_rounding(self):
        model = torch.nn.Linear(64, 64)
        self.export(model, torch.randn(4, 64), precision="int8", report=self.report)
        report = self.read()
        self.assertEqual(report["quantization"]["precision"], "int8")
        self.assertRegex(report["live"]["trials"][0]["device"], "^PyTorch .*, before rounding$")

    def test_has_no_live_model_without_verification(self):
        self.export(torch.nn.ReLU(), torch.randn(2), verify=False, report=self.report)
        self.assertEqual((self.read()["ok"], self.read()["live"]), (True, None))

    def test_is_written_if_the_capture_fails(self):
        with self.assertRaises(ferry.CaptureError):
            self.export(torch.nn.Linear(3, 3), torch.randn(2), report=self.report)
        report = self.read()
        self.assertEqual((report["ok"], report["exit_code"], report["inputs"]), (False, 1, []))
        self.assertIn("the model fails on its example", report["error"])

    def test_a_wrong_name_is_an_error_and_a_wrong_folder_a_warning(self):
        with self.assertRaisesRegex(ferry.ExportError, "must end in .html"):
            self.export(torch.nn.ReLU(), torch.randn(2), report=self.folder / "report.txt")
        self.assertEqual(self.files(), [])
        self.export(torch.nn.ReLU(), torch.randn(2), report=self.path / "report.html")
        self.assertEqual(self.files(), ["model.onnx"])
        self.assertIn("the report was not written", self.warned())


class CheckpointTest(ReportTest):
    def export_folder(self, architecture):
        tiny(architecture).save_pretrained(self.folder / "checkpoint")
        out = self.folder / "out"
        result = ferry.export_pretrained(self.folder / "checkpoint", out, report=self.report)
        report = self.read()
        self.assertEqual((report["ok"], report["output"]), (True, str(out)))
        self.assertEqual(report["live"]["outcome"], "passed")
        return result, report

    def test_a_native_decoder(self):
        _, report = self.export_folder("MistralForCausalLM")
        self.assertEqual(
            [output["name"] for output in report["live"]["trials"][0]["outputs"]],
            [f"logits of step {step}" for step in (1, 2, 3)],
        )

    def test_a_captured_encoder_decoder(self):
        result, report = self.export_folder("MarianMTModel")
        self.assertEqual(result.captured_with, "torch.export")
        [encoder] = report["parts"]
        self.assertEqual(encoder["output"], "encoder_model.onnx")
        self.assertEqual(encoder["live"]["outcome"], "passed")
        self.assertIn("steps=3", self.trials()[-1][0])

    def test_a_difference_changes_the_verdict(self):
        with mock.patch("torch.nn.functional.silu", torch.nn.functional.relu):
            with self.assertRaises(ferry.VerificationError):
                self.export_folder("MistralForCausalLM")
        report = self.read()
        self.assertEqual((report["ok"], report["output"]), (False, None))
        self.assertEqual((report["live"]["outcome"], self.trials()[0][1]), ("differs", "differs"))
