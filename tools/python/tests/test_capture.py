"""How a model is captured, and what that leaves behind in torch."""

from unittest import mock

import ferry
import torch
from base_test import ExportTest, module
from torch.fx.experimental import _config as shape_config
from torch.testing import assert_close


def branches_on_a_value(self, x):
    return x * 2 if x.abs().sum() > 0 else x


class Counter(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))
        self.dropout, self.norm = torch.nn.Dropout(), torch.nn.BatchNorm1d(3).eval()

    def forward(self, x):
        self.calls += 1
        return self.norm(self.dropout(x)) + self.calls


class CaptureTest(ExportTest):
    def test_falls_back_to_a_trace_with_the_first_error(self):
        x = torch.randn(5)
        result = self.export(module(branches_on_a_value), x[:3], dynamic_axes={"x": {0: "n"}})
        self.assertEqual(result.captured_with, "torch.jit.trace")
        self.assertRegex(self.warned(), "torch.export failed: GuardOnDataDependentSymNode")
        self.assertRegex(self.warned(), r"test_capture.py:\d+: Converting a tensor")
        places = {each.filename for each in self.warnings if each.category is ferry.ExportWarning}
        self.assertEqual(len(places), 1)
        self.assertTrue(places.pop().endswith("base_test.py"))
        assert_close(self.run_file({"x": x})["output"], x * 2)

    def test_does_not_fall_back_if_dynamo_is_given(self):
        with self.assertRaisesRegex(ferry.CaptureError, "^torch.export failed"):
            self.export(module(branches_on_a_value), torch.randn(3), dynamo=True)
        with mock.patch("torch.export.export") as torch_export:
            result = self.export(torch.nn.ReLU(), torch.randn(3), dynamo=False)
        torch_export.assert_not_called()
        self.assertEqual((result.captured_with, self.warned()), ("torch.jit.trace", ""))

    def test_names_both_errors(self):
        with (
            mock.patch("torch.jit.trace", side_effect=RuntimeError("second")),
            self.assertRaisesRegex(ferry.CaptureError, "(?s)export failed.*trace failed.*second"),
        ):
            self.export(module(branches_on_a_value), torch.randn(3))

    def test_passes_options_on_to_torch_export(self):
        options = {
            "strict": True,
            "preserve_module_call_signature": ("0",),
            "prefer_deferred_runtime_asserts_over_guards": True,
        }
        model, x = torch.nn.Sequential(torch.nn.Linear(3, 2)), torch.randn(4, 3)
        with mock.patch("torch.export.export", wraps=torch.export.export) as torch_export:
            self.export(model, x[:2], dynamic_shapes=({0: "n"},), dynamo=True, **options)
        self.assertEqual(torch_export.call_args.kwargs, torch_export.call_args.kwargs | options)
        assert_close(self.run_file({"input": x})["output"], model(x))

    def test_sets_backed_size_oblivious_only_during_the_capture(self):
        def fail(*args, **kwargs):
            seen.append(shape_config.backed_size_oblivious)
            raise KeyboardInterrupt

        seen = []
        for policy, size in (("auto", 1), ("auto", 2), (True, 2), ("half", 2), (False, 1)):
            with mock.patch("torch.export.export", fail), self.assertRaises(KeyboardInterrupt):
                self.export(
                    torch.nn.ReLU(),
                    torch.randn(size),
                    dynamic_axes={"input": [0]},
                    backed_size_oblivious=policy,
                )
            self.assertFalse(shape_config.backed_size_oblivious)
            self.assertTrue(torch.backends.mha.get_fastpath_enabled())
        self.assertEqual(seen, [True, False, True, True, False])
        self.assertEqual(self.files(), [])

    def test_leaves_the_model_as_it_was(self):
        for dynamo in (True, False):
            model, x = Counter(), torch.randn(4, 3)
            state = torch.get_rng_state()
            self.export(model, x, dynamic_axes={"x": {0: "n"}}, dynamo=dynamo)
            self.assertEqual(model.calls, 0)
            self.assertEqual([each.training for each in model.modules()], [True, True, False])
            assert_close(torch.get_rng_state(), state)
            assert_close(self.run_file({"x": x})["output"], model.eval()(x))

    def test_an_exported_program(self):
        model, x = module(lambda self, x, a, b: x * a - b), torch.randn(3, 5)
        program = torch.export.export(
            model,
            (x[0, :3],),
            {"b": x[2, :3], "a": x[1, :3]},
            dynamic_shapes=dict.fromkeys("xab", {0: torch.export.Dim("n")}),
        )
        self.export(program, (), dynamic_axes={"x": {0: "width"}})
        self.assertIn("f32[width]", self.inspect())
        assert_close(self.run_file(dict(zip("xab", x, strict=True)))["output"], model(*x))

    def test_a_script_keeps_its_branches(self):
        def absolute(x: torch.Tensor, scale: float = 2.0) -> torch.Tensor:
            return x * scale if bool(x.sum() > 0) else -x

        x = torch.rand(3)
        self.export(torch.jit.script(absolute), x)
        assert_close(self.run_file({"x": -x})["output"], x)
        self.export(torch.jit.script(torch.nn.ReLU()), x)
        assert_close(self.run_file({"input": -x})["output"], 0 * x)

    def test_a_model_that_cannot_be_captured(self):
        with self.assertRaisesRegex(ferry.CaptureError, "fails on its example: RuntimeError"):
            self.export(torch.nn.Linear(3, 2), torch.randn(4))
        with self.assertRaisesRegex(ferry.CaptureError, "returns cache as a object"):
            self.export(module(lambda self, x: {"y": x, "cache": object()}), torch.randn(4))
