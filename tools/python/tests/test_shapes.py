"""Dynamic sizes."""

import ferry
import torch
from base_test import ExportTest, module, shapes
from torch.export import Dim
from torch.testing import assert_close


class ShapesTest(ExportTest):
    def test_dim_names_and_ranges_reach_the_file(self):
        batch, half = Dim("batch", max=64), Dim("half", min=2)
        model = module(lambda self, x, more: x[:, ::2] + more["rows"][0])
        x, row = torch.randn(3, 8), torch.randn(3, 4)
        for dynamo in (True, False):
            result = self.export(
                model,
                (x, {"rows": [row]}),
                dynamic_shapes=({0: batch, -1: 2 * half}, {"rows": [(batch, half)]}),
                dynamo=dynamo,
            )
            self.assertRegex(self.inspect(), r"x +f32\[batch, 2 ?\* ?half\]")
            self.assertRegex(self.inspect(), r"more.rows.0 +f32\[batch, half\]")
            self.assertEqual(set(result.details["sizes"]), {"batch <= 64", "half >= 2"})
            self.assertIn({"batch": 1, "half": 2}, result.compared_at)

    def test_dynamic_axes_use_the_new_names(self):
        model, x = torch.nn.Linear(4, 2), torch.randn(5, 7, 4)
        for dynamo in (True, False):
            result = self.export(
                model,
                torch.randn(2, 3, 4),
                input_names=["tokens"],
                output_names=["scores"],
                dynamic_axes={"tokens": {0: "batch", 1: "seq"}, "scores": {0: "batch", 2: "n"}},
                dynamo=dynamo,
            )
            self.assertEqual(shapes(result.details["outputs"]), {"scores": ["batch", "seq", 2]})
            assert_close(self.run_file({"tokens": x})["scores"], model(x))
        self.assertIn("scores:2 its real size, 2, in place of n", self.warned())
        self.assertNotIn("scores:0", self.warned())

    def test_keywords_beyond_the_signature(self):
        model = module(lambda self, x, **more: x + more["y"])
        result = self.export(
            model,
            torch.randn(3),
            kwargs={"y": torch.randn(3)},
            dynamic_shapes={"x": {0: "n"}, "y": {0: "n"}},
            dynamo=True,
        )
        self.assertEqual(shapes(result.details["inputs"]), {"x": ["n"], "y": ["n"]})

    def test_a_tuple_has_an_entry_for_each_of_star_args(self):
        model = module(lambda self, *xs: torch.cat(xs))
        result = self.export(model, tuple(torch.randn(2, 3)), dynamic_shapes=(["a"], ["b"]))
        self.assertEqual(shapes(result.details["outputs"]), {"output": ["a + b"]})

    def test_hints(self):
        x = torch.randn(3, 5, 6, 4)
        declared = torch.export.ShapesCollection()
        declared[x] = (Dim.DYNAMIC(min=2, max=9), Dim.AUTO, Dim.STATIC, Dim.AUTO)
        result = self.export(torch.nn.Linear(4, 2), x, dynamic_shapes=declared)
        self.assertEqual(result.details["inputs"][0]["shape"], ["input_dim0", "input_dim1", 6, 4])
        self.assertEqual(set(result.details["sizes"]), {"input_dim0 >= 2", "input_dim0 <= 9"})

    def test_an_example_size_of_one(self):
        model, declared = torch.nn.Linear(4, 2), ({0: Dim("batch")},)
        x = torch.randn(6, 4)
        for policy in ("auto", True, "half"):
            self.export(
                model, x[:1], dynamic_shapes=declared, backed_size_oblivious=policy, dynamo=True
            )
            assert_close(self.run_file({"input": x})["output"], model(x))
        with self.assertRaisesRegex(ferry.ExportError, "size of 0 or 1 is taken as fixed"):
            self.export(model, x[:1], dynamic_shapes=declared, backed_size_oblivious=False)

    def test_a_range_that_the_model_does_not_allow(self):
        model = module(lambda self, x: x + self.table[: x.shape[0]], table=torch.randn(16))
        with self.assertRaisesRegex(ferry.ExportError, "seq <= 16"):
            self.export(model, torch.randn(5), dynamic_shapes=({0: Dim("seq", max=99)},))

    def test_an_axis_that_the_model_fixes(self):
        for declared in ({"input": [1]}, {"input": {1: "width"}}):
            with self.assertRaisesRegex(ferry.ExportError, "input:1|width"):
                self.export(torch.nn.Linear(4, 2), torch.randn(3, 4), dynamic_axes=declared)

    def test_wrong_declarations(self):
        cases = [
            ({"dynamic_axes": {"y": [0]}}, "key 'y', which is not among: x, output"),
            ({"dynamic_shapes": {"y": {0: "n"}}}, "key 'y'"),
            ({"dynamic_shapes": {"x": {2: "n"}}}, "no axis 2"),
            ({"dynamic_shapes": {"x": ["n"]}}, "does not describe the axes of x"),
            ({"dynamic_shapes": {"x": {0: 7}}}, "declared as 7, but it is 2"),
            ({"dynamic_shapes": ({0: "n"},)}, "1 entries for 2 arguments"),
            ({"dynamic_shapes": {"times": Dim.DYNAMIC}}, "pass a tensor"),
        ]
        model = module(lambda self, x, times: x * times)
        for options, cause in cases:
            with self.subTest(cause), self.assertRaisesRegex(ValueError, cause):
                self.export(model, (torch.randn(2, 3), 2), **options)
