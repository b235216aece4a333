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

    def test_compares_a_model_that_ignores_its_random_numbers(self):
        def forward(self, x):
            draw = torch.rand(())
            return x if self.training and draw < 0.5 else x + 1

        result = self.export(module(forward), torch.randn(4))
        self.assertEqual((result.compared_at, self.warned()), ([{}], ""))

    def test_tells_rounding_from_a_fault(self):
        def forward(self, x):
            # In float32, the first form loses most digits of x.
            return x * self.scale if torch.jit.is_tracing() else (x + 1e6) - 1e6

        x = torch.rand(100)
        result = self.export(module(forward, scale=1.0), x, dynamo=False)
        self.assertEqual(result.compared_at, [])
        self.assertRegex(self.warned(), "not checked: output .* own rounding is as large")
        with self.assertRaises(ferry.VerificationError):
            self.export(module(forward, scale=1.1), x, dynamo=False)

    def test_the_rounding_of_one_element_is_no_excuse_for_another(self):
        def forward(self, x):
            fault = 0.01 if torch.jit.is_tracing() else 0.0
            return torch.stack([(x + 1e6) - 1e6, x + fault])

        with self.assertRaisesRegex(ferry.VerificationError, r"at \[1, 0\]"):
            self.export(module(forward), torch.rand(100), dynamo=False)

    def test_a_mask_does_not_widen_the_tolerance(self):
        def forward(self, x):
            fault = 0.5 if torch.jit.is_tracing() else 0.0
            return (x + fault).masked_fill(torch.arange(100) >= 5, -1e9)

        with self.assertRaisesRegex(ferry.VerificationError, "5 of 100 differ"):
            self.export(module(forward), torch.rand(100), dynamo=False)

    def test_passes_a_product_with_one_far_larger_row(self):
        x = torch.randn(16, 2048)
        x[0] *= 1000
        result = self.export(torch.nn.Linear(2048, 512), x, verify="strict")
        self.assertEqual((result.compared_at, self.warned()), ([{}], ""))

    def test_warns_once_for_each_reason(self):
        model = module(lambda self, x: [x + i * torch.rand_like(x) for i in range(1, 9)])
        self.export(model, torch.randn(4), dynamic_axes=ROWS)
        self.assertRegex(
            self.warned(),
            r"\Anot checked: output.0, .* and 5 more: its values are random.*\n"
            r"not checked: the values at rows=4 and 2 more, where the model is random\Z",
        )

    def test_strict_verification_fails_for_what_was_not_checked(self):
        noisy = module(lambda self, x: x + torch.rand_like(x))
        with self.assertRaisesRegex(ferry.ExportError, "strict, .* its values are random"):
            self.export(noisy, torch.randn(4), verify="strict")

        def forward(self, x):
            return x.clone() if torch.jit.is_tracing() else (x + 1e6) - 1e6

        with self.assertRaisesRegex(ferry.ExportError, "strict, .* live model's own rounding"):
            self.export(module(forward), torch.rand(100), dynamo=False, verify="strict")
        self.assertEqual(self.files(), [])

    def test_tolerances(self):
        def forward(self, x):
            return x * (1.001 if torch.jit.is_tracing() else 1.0)

        with self.assertRaisesRegex(ferry.VerificationError, "4 of 4 differ"):
            self.export(module(forward), torch.ones(4), dynamo=False)
        result = self.export(module(forward), torch.ones(4), dynamo=False, rtol=0.01)
        self.assertEqual(result.compared_at, [{}])
