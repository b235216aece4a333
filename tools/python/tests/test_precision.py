"""The keywords `precision`, `calibration`, `max_error` and `target`."""

import ferry
import torch
from base_test import ExportTest, module


def layers():
    return torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU(), torch.nn.Linear(64, 8))


class PrecisionTest(ExportTest):
    def test_fp32_converts_a_bfloat16_model_and_leaves_it_alone(self):
        model, x = layers().bfloat16(), torch.randn(4, 64).bfloat16()
        result = self.export(model, x, precision="fp32")
        ports = result.details["inputs"] + result.details["outputs"]
        self.assertEqual([port["dtype"] for port in ports], ["f32", "f32"])
        self.assertEqual((result.compared_at, self.warned()), ([{}], ""))
        self.assertEqual(model[0].weight.dtype, torch.bfloat16)
        (output,) = self.run_file({"input": x.float()}).values()
        torch.testing.assert_close(output, model.float()(x.float()))

    def test_fp32_converts_an_exported_program(self):
        model, x = layers().bfloat16(), torch.randn(4, 64).bfloat16()
        result = self.export(torch.export.export(model, (x,)), (), precision="fp32")
        self.assertEqual((result.details["outputs"][0]["dtype"], result.compared_at), ("f32", [{}]))

    def test_warns_of_bfloat16_in_the_signature(self):
        self.export(layers().bfloat16(), torch.randn(4, 64).bfloat16())
        self.assertRegex(self.warned(), "bf(loat)?16")

    def test_fp16_is_held_to_the_tolerance_of_float16(self):
        result = self.export(layers(), torch.randn(4, 64), precision="fp16")
        self.assertEqual(result.compared_at, [{}])
        self.assertIn("f16[", self.inspect())

        def forward(self, x):
            return self.layers(x) * (1.1 if torch.jit.is_tracing() else 1.0)

        with self.assertRaises(ferry.VerificationError):
            model = module(forward, layers=layers())
            self.export(model, torch.randn(4, 64), precision="fp16", dynamo=False)

    def test_int4_takes_samples_in_each_form_and_keeps_to_a_budget(self):
        model, x, samples = layers(), torch.randn(4, 64), torch.randn(64, 64)
        files = set()
        for given in (samples, (samples.numpy(),), {"input": samples}):
            result = self.export(model, x, precision="int4", calibration=given, max_error=0.05)
            files.add(result.path.read_bytes())
        cost = result.details["quantization"]
        self.assertEqual((len(files), result.compared_at, self.warned()), (1, [{}], ""))
        self.assertEqual((cost["calibration_samples"], cost["max_error"]), (48, 0.05))
        self.assertLess(cost["error"], 0.05)
        with self.assertRaisesRegex(ferry.VerificationError, "cannot meet the error budget"):
            self.export(model, x, precision="int8", max_error=1e-7)
        with self.assertRaisesRegex(ferry.ExportError, "no samples for the input input"):
            self.export(model, x, precision="int8", calibration={"x": samples})
        with self.assertRaisesRegex(ValueError, "need the precision"):
            self.export(model, x, calibration=samples)

    def test_int4_hides_no_difference_from_the_live_model(self):
        def forward(self, x):
            return self.layers(x) * (1.01 if torch.jit.is_tracing() else 1.0)

        with self.assertRaises(ferry.VerificationError):
            model = module(forward, layers=layers())
            self.export(model, torch.randn(4, 64), precision="int4", dynamo=False)

    def test_a_quantized_model_may_round_to_other_levels_but_not_by_much(self):
        def model(factor):
            def forward(self, x):
                y = torch.fake_quantize_per_tensor_affine(x, 0.1, 0, -128, 127)
                return y * (factor if torch.jit.is_tracing() else 1.0)

            return module(forward)

        result = self.export(model(1.02), torch.randn(4, 64), dynamo=False)
        self.assertEqual(result.compared_at, [])
        self.assertRegex(self.warned(), "not checked: .* other levels")
        with self.assertRaises(ferry.VerificationError):
            self.export(model(2.0), torch.randn(4, 64), dynamo=False)

    def test_refuses_unknown_values(self):
        with self.assertRaisesRegex(ValueError, "precision must be"):
            self.export(layers(), torch.randn(4, 64), precision="half")
        with self.assertRaisesRegex(ferry.ExportError, "abacus"):
            self.export(layers(), torch.randn(4, 64), target="abacus")
