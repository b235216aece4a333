"""The comparison with the live model."""

import ferry
import torch
from base_test import ExportTest, module

ROWS = {"x": {0: "rows"}}


class LiveTest(ExportTest):
    def test_catches_a_size_that_a_trace_froze(self):
        model = module(lambda self, x: x.sum(0) / len(x))
        self.path.write_text("older")
        with self.assertRaises(ferry.VerificationError) as raised:
            self.export(model, torch.randn(4, 3), dynamic_axes=ROWS)
        self.assertRegex(str(raised.exception), "^at rows=1, output differs from the live model")
        self.assertRegex(str(raised.exception), r"test_live.py:\d+: Using len")
        self.assertEqual((self.files(), self.path.read_text()), (["model.onnx"], "older"))

        result = self.export(model, torch.randn(4, 3), dynamic_axes=ROWS, verify=False)
        self.assertEqual(result.compared_at, [])

    def test_catches_a_branch_on_a_larger_size(self):
        model = module(lambda self, x: x + 1 if x.shape[0] < 30 else x)
        with self.assertRaisesRegex(ferry.VerificationError, "^at rows=41"):
            self.export(model, torch.randn(4), dynamic_axes=ROWS, dynamo=False)
        result = self.export(model, torch.randn(4), dynamic_axes=ROWS, dynamo=True)
        self.assertIn("rows <= 29", result.details["sizes"])

    def test_catches_what_torch_export_assumes_about_a_size_of_one(self):
        model = module(lambda self, x: x + 1 if x.shape[0] > 1 else x)
        with self.assertRaisesRegex(ferry.VerificationError, "^at rows=1"):
            self.export(model, torch.randn(4), dynamic_axes=ROWS)
        declared = ({0: torch.export.Dim("rows", min=2)},)
        result = self.export(model, torch.randn(4), dynamic_shapes=declared)
        self.assertEqual(result.compared_at, [{"rows": 4}, {"rows": 2}, {"rows": 9}])

    def test_catches_a_loop_that_a_trace_unrolled(self):
        model = module(lambda self, x: torch.stack([x[i] * i for i in range(x.shape[0])]))
        with self.assertRaisesRegex(ferry.ExportError, "rows"):
            self.export(model, torch.randn(3, 2), dynamic_axes=ROWS, dynamo=False)

    def test_shortens_lengths_with_their_axis(self):
        model = module(lambda self, x, lengths: x.cumsum(0)[lengths - 1])
        result = self.export(model, (torch.randn(5), torch.tensor([5, 2])), dynamic_axes=ROWS)
        self.assertIn({"rows": 1}, result.compared_at)

    def test_says_that_random_values_are_not_compared(self):
        result = self.export(module(lambda self, x: x + torch.rand_like(x)), torch.randn(4))
        self.assertEqual(result.compared_at, [])
        self.assertIn("where the model is random", self.warned())

    def test_tells_rounding_from_a_fault(self):
        def forward(self, x):
            # In float32, the first form loses most digits of x.
            return x * self.scale if torch.jit.is_tracing() else (x + 1e5) - 1e5

        x = torch.rand(100)
        result = self.export(module(forward, scale=1.0), x, dynamo=False)
        self.assertEqual(result.compared_at, [])
        self.assertRegex(self.warned(), r"not checked: output .* own rounding by 3\.\de-03")
        with self.assertRaises(ferry.VerificationError):
            self.export(module(forward, scale=1.1), x, dynamo=False)

    def test_tolerances(self):
        def forward(self, x):
            return x * (1.001 if torch.jit.is_tracing() else 1.0)

        with self.assertRaisesRegex(ferry.VerificationError, "4 of 4 differ"):
            self.export(module(forward), torch.ones(4), dynamo=False)
        result = self.export(module(forward), torch.ones(4), dynamo=False, rtol=0.01)
        self.assertEqual(result.compared_at, [{}])
