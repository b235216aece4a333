"""The arguments of torch.onnx.export."""

import collections
import dataclasses
import io
import json
import subprocess
import sys

import ferry
import torch
from base_test import ExportTest, module, shapes
from ferry._staging import StagingFolder
from torch.testing import assert_close

Pair = collections.namedtuple("Pair", "left right")


class ArgumentsTest(ExportTest):
    def test_names_keywords_and_opset(self):
        def forward(self, x, scale=1, mask=None, shift=None):
            return x * scale * mask, None, x + shift

        x, mask, shift = torch.randn(3, 2, 3)
        result = self.export(
            module(forward),
            x,
            kwargs={"shift": shift, "scale": 3, "mask": mask},
            input_names=["in,put"],
            output_names=["scaled"],
            opset_version=14,
        )
        self.assertEqual(list(shapes(result.details["inputs"])), ["in,put", "shift", "mask"])
        self.assertEqual((result.details["opset"], result.captured_with), (14, "torch.export"))
        assert_close(
            self.run_file({"in,put": x, "shift": shift, "mask": mask}),
            {"scaled": x * 3 * mask, "output.2": x + shift},
        )
        self.assertEqual(self.files(), ["model.onnx"])

    def test_a_last_dict_is_an_input_unless_it_fits_as_keywords(self):
        a, b = torch.randn(2, 3)
        for dynamo in (True, False):
            model = module(lambda self, features: {"gap": features["a"] - features["b"]})
            for args in (({"a": a, "b": b},), {"a": a, "b": b}, ({"a": a, "b": b}, {})):
                self.export(model, args, dynamo=dynamo, verify=False)
                assert_close(self.run_file({"features.a": a, "features.b": b}), {"gap": a - b})
            self.export(module(lambda self, a, b: a - b), ({"b": b, "a": a},), dynamo=dynamo)
            assert_close(self.run_file({"a": a, "b": b}), {"output": a - b})

    def test_named_tuples_and_a_tensor_that_is_passed_twice(self):
        x, y = torch.randn(2, 3)
        model = module(lambda self, pair: Pair(pair.left - pair.right, pair.right))
        self.export(model, (Pair(x, x),), dynamo=True)
        assert_close(self.run_file({"pair.left": x, "pair.right": y}), {"left": x - y, "right": y})

    def test_a_class_must_be_known_to_pytree(self):
        record = dataclasses.make_dataclass("Record", ["a", "b"])
        model, (a, b) = module(lambda self, x: x.a - x.b), torch.randn(2, 3)
        with self.assertRaisesRegex(TypeError, "x is a Record, whose tensors would be built into"):
            self.export(model, record(a, b))
        torch.export.register_dataclass(record)
        self.export(model, record(a, b), dynamic_shapes=([["n"], ["n"]],), dynamo=True)
        assert_close(self.run_file({"x.a": b[:2], "x.b": a[:2]})["output"], (b - a)[:2])

    def test_a_compiled_model_and_one_without_inputs(self):
        model = module(lambda self: (self.weight * 2, 3), weight=torch.nn.Parameter(torch.ones(2)))
        for dynamo in (True, False):
            result = self.export(torch.compile(model, backend="eager"), (), dynamo=dynamo)
            self.assertEqual(shapes(result.details["outputs"]), {"output.0": [2], "output.1": []})
            self.assertEqual((result.compared_at, self.warned()), ([{}], ""))

    def test_every_element_type_reaches_the_live_comparison(self):
        types = (torch.bfloat16, torch.float16, torch.float64, torch.int32, torch.uint8, torch.bool)
        tensors = [(torch.rand(2, 200) * 9).to(dtype).T for dtype in types] + [torch.ones(0, 2)]
        result = self.export(module(lambda self, *xs: [x.flip(0) for x in xs]), tuple(tensors))
        self.assertEqual(
            [port["dtype"] for port in result.details["outputs"]],
            ["bf16", "f16", "f64", "i32", "u8", "bool", "f32"],
        )
        self.assertEqual(result.compared_at, [{}])

    def test_external_data(self):
        model, x = torch.nn.Linear(64, 64), torch.randn(2, 64)
        self.export(model, x, external_data=True)
        self.assertEqual(self.files(), ["model.onnx", "model.onnx.data"])
        assert_close(self.run_file({"input": x})["output"], model(x))

    def test_replaces_a_model_together_with_its_weights(self):
        old, new, x = torch.nn.Linear(64, 32), torch.nn.Linear(64, 64), torch.randn(2, 64)
        self.export(old, x, external_data=True)
        self.export(new, x, external_data=True)
        assert_close(self.run_file({"input": x})["output"], new(x))
        self.assertEqual(self.files(), ["model.onnx", "model.onnx.data"])

    def test_removes_the_folder_of_a_killed_export_but_not_of_a_running_one(self):
        script = (
            "import os, sys; from ferry._staging import StagingFolder\n"
            "folder = StagingFolder(sys.argv[1]); os.kill(os.getpid(), 9)"
        )
        subprocess.run([sys.executable, "-B", "-c", script, self.folder])
        self.assertEqual(len(self.files()), 1)
        running = StagingFolder(self.folder)
        self.export(torch.nn.ReLU(), torch.randn(2))
        self.assertEqual(self.files(), [running.path.parent.name, "model.onnx"])

    def test_optimize(self):
        model = module(lambda self, x: x.T.T + 1)
        for optimize in (True, False):
            self.export(model, torch.randn(2, 3), optimize=optimize)
            self.assertEqual("Transpose" in self.inspect(), not optimize)

    def test_a_stream_or_no_destination(self):
        model, x, stream = torch.nn.Linear(3, 2), torch.randn(2, 3), io.BytesIO()
        ferry.export(model, x, stream)
        ferry.export(model, x).save(self.path)
        self.assertEqual(stream.getvalue(), self.path.read_bytes())
        assert_close(self.run_file({"input": x})["output"], model(x))

    def test_report_is_written_on_success_and_on_failure(self):
        model, x = torch.nn.ReLU(), torch.randn(2)
        self.export(model, x, report=True, artifacts_dir=self.folder / "reports")
        self.assertIn("Relu", (self.folder / "reports/model.report.html").read_text())

        @torch.library.custom_op("ferry_test::odd", mutates_args=())
        def odd(x: torch.Tensor) -> torch.Tensor:
            return x + 1

        odd.register_fake(torch.empty_like)
        with self.assertRaisesRegex(ferry.ExportError, "ferry_test::odd"):
            self.export(module(lambda self, x: odd(x)), x, report=self.folder / "failed.json")
        self.assertFalse(json.loads((self.folder / "failed.json").read_text())["ok"])

    def test_accepts_the_defaults_of_torch(self):
        result = self.export(
            torch.nn.ReLU(),
            torch.randn(2),
            export_params=True,
            do_constant_folding=True,
            training=torch.onnx.TrainingMode.EVAL,
            operator_export_type=torch.onnx.OperatorExportTypes.ONNX,
        )
        self.assertEqual(result.path, self.path)

    def test_refuses_what_it_cannot_honour(self):
        both = {"dynamic_axes": {"input": [0]}, "dynamic_shapes": ({0: "n"},)}
        cases = [
            ({"export_params": False}, ValueError, "export_params=False cannot be honoured"),
            ({"training": torch.onnx.TrainingMode.TRAINING}, ValueError, "EVAL or PRESERVE"),
            ({"opset": 18}, TypeError, "unexpected keyword argument 'opset'"),
            ({"input_name": ["x"]}, TypeError, "did you mean 'input_names'"),
            ({"opset_version": 99}, ferry.ExportError, "not 99"),
            ({"input_names": "x"}, TypeError, "a list of strings"),
            ({"output_names": ["a", "b"]}, ValueError, "has 2 names"),
            ({"input_names": ["a"], "output_names": ["a"]}, ferry.ExportError, "named 'a'"),
            ({"strict": True, "dynamo": False}, ValueError, "strict cannot be honoured"),
            ({"backed_size_oblivious": "full"}, ValueError, "'auto' or 'half'"),
            ({"verify": "stritc"}, ValueError, "True, False or 'strict'"),
            ({"verify": False, "rtol": 0.1}, ValueError, "verify=False"),
            ({"kwargs": {"other": 1}}, TypeError, r"do not fit forward\(input\)"),
            (both, ValueError, "both given"),
        ]
        for options, kind, cause in cases:
            with self.subTest(cause), self.assertRaisesRegex(kind, cause):
                self.export(torch.nn.ReLU(), torch.randn(2), **options)
        with self.assertRaisesRegex(ferry.ExportError, "cannot write .*No such file"):
            ferry.export(torch.nn.ReLU(), torch.randn(2), self.folder / "absent/model.onnx")
        self.assertEqual(self.files(), [])
