"""`ferry.export` of models that take or return transformers' caches."""

import subprocess
import sys

import ferry
import torch
import transformers
from base_test import ExportTest, module, shapes
from models_test import tiny, tokens
from torch.export import Dim
from torch.utils import _pytree as pytree
from transformers import DynamicCache, EncoderDecoderCache

ROWS = {0: Dim("batch"), 1: Dim("length")}
LAYERS = ["0.key", "0.value", "1.key", "1.value"]


class CachesTest(ExportTest):
    def empty_cache(self, result, batch):
        ports = shapes(result.details["inputs"]).items()
        return {
            name: torch.zeros(batch, shape[1], 0, shape[3])
            for name, shape in ports
            if name.startswith("past_key_values")
        }

    def decode(self, result, ids, inputs_for):
        """The file's logits for a prompt, from an empty cache, and then for one token at a time."""
        cache, logits = self.empty_cache(result, len(ids)), []
        for start, end in ((0, 6), (6, 7), (7, 8)):
            outputs = self.run_file({**inputs_for(ids[:, start:end], end), **cache})
            cache = {name: outputs[name.replace("past_key_values", "present")] for name in cache}
            logits.append(outputs["logits"])
        return torch.cat(logits, 1)

    def check_decoder(self, model, result):
        ids = tokens(3, 8)
        logits = self.decode(
            result,
            ids,
            lambda new, end: {"input_ids": new, "attention_mask": torch.ones(3, end).long()},
        )
        torch.testing.assert_close(logits, model(ids).logits, rtol=1e-3, atol=1e-4)

    def test_a_target_may_rule_out_the_sizes_of_the_example(self):
        model = tiny("LlamaForCausalLM")
        result = self.export(
            model,
            (tokens(2, 3), torch.ones(2, 3).long()),
            kwargs={"past_key_values": DynamicCache()},
            dynamic_shapes={"input_ids": ROWS, "attention_mask": ROWS},
            target="onnxruntime",
        )
        self.assertIn(
            "batch <= 1 or length <= 1 or past_sequence_length <= 0", result.details["sizes"]
        )
        self.check_decoder(model, result)

    def test_an_empty_cache_gives_a_graph_for_every_step(self):
        model, cache = tiny("MistralForCausalLM"), DynamicCache()
        attention = transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS["sdpa"]
        result = self.export(
            model,
            (tokens(2, 3), torch.ones(2, 3).long()),
            kwargs={"past_key_values": cache},
            dynamic_shapes={"input_ids": ROWS, "attention_mask": ROWS},
        )
        self.assertEqual(
            list(shapes(result.details["inputs"]).items()),
            [
                ("input_ids", ["batch", "length"]),
                ("attention_mask", ["batch", "length + past_sequence_length"]),
                *(
                    (f"past_key_values.{n}", ["batch", 2, "past_sequence_length", 8])
                    for n in LAYERS
                ),
            ],
        )
        self.assertEqual(
            list(shapes(result.details["outputs"])), ["logits", *(f"present.{n}" for n in LAYERS)]
        )
        self.assertEqual((result.details["sizes"], self.warned()), ([], ""))
        self.check_decoder(model, result)

        self.assertEqual(len(cache), 0)
        self.assertNotIn(DynamicCache, pytree.SUPPORTED_NODES)
        self.assertIs(transformers.modeling_utils.ALL_ATTENTION_FUNCTIONS["sdpa"], attention)

    def test_a_filled_cache_is_declared_by_one_entry(self):
        model = tiny("LlamaForCausalLM")
        cache = model(tokens(2, 4)).past_key_values
        keys = cache.layers[0].keys
        result = self.export(
            model,
            (tokens(2, 3), torch.ones(2, 7).long()),
            kwargs={"past_key_values": cache},
            dynamic_axes={
                "input_ids": {0: "batch", 1: "length"},
                "attention_mask": {0: "batch", 1: "total"},
                "past_key_values": {0: "batch", 2: "past"},
            },
        )
        self.assertIn({"batch": 2, "length": 3, "total": 3, "past": 0}, result.compared_at)
        self.check_decoder(model, result)
        self.assertIs(cache.layers[0].keys, keys)

    def test_a_cache_that_is_only_returned_keeps_all_tokens(self):
        result = self.export(tiny("MistralForCausalLM"), tokens(2, 6), dynamic_shapes=(ROWS,))
        self.assertEqual(list(shapes(result.details["inputs"])), ["input_ids"])
        outputs = shapes(result.details["outputs"])
        self.assertEqual(outputs["present.1.value"], ["batch", 2, "length", 8])

    def test_an_encoder_decoder_starts_from_an_empty_cache(self):
        model, source = tiny("MarianMTModel"), tokens(2, 5)
        cache = model(source, decoder_input_ids=tokens(2, 4)).past_key_values
        inputs = {"input_ids": source, "decoder_input_ids": tokens(2, 3), "past_key_values": cache}
        result = self.export(
            model,
            (),
            kwargs=inputs,
            dynamic_shapes={
                "input_ids": {0: ROWS[0], 1: Dim("source")},
                "decoder_input_ids": ROWS,
                "past_key_values": {0: ROWS[0], 2: Dim("past")},
            },
        )
        self.assertEqual(
            [
                (name, shape[2])
                for name, shape in list(shapes(result.details["inputs"]).items())[2:]
            ],
            [
                ("past_key_values.0.decoder.key", "past"),
                ("past_key_values.0.decoder.value", "past"),
                ("past_key_values.0.encoder.key", "past_encoder_sequence_length"),
                ("past_key_values.0.encoder.value", "past_encoder_sequence_length"),
            ],
        )
        other, ids = tokens(3, 9), tokens(3, 8)
        logits = self.decode(
            result, ids, lambda new, _: {"input_ids": other, "decoder_input_ids": new}
        )
        expected = model(other, decoder_input_ids=ids).logits
        torch.testing.assert_close(logits, expected, rtol=1e-3, atol=1e-4)

        with self.assertRaisesRegex(
            ferry.CaptureError, "other keys and values for cross-attention"
        ):
            self.export(model, (), kwargs={**inputs, "input_ids": tokens(2, 5)})

    def test_names_a_cache_in_any_argument_and_with_a_trace(self):
        def forward(self, state, x):
            return state.update(x, 2 * x, 0)[1].sum(2), state

        for dynamo in (True, False):
            arguments = (DynamicCache(), torch.randn(2, 1, 3, 4))
            result = self.export(
                module(forward), arguments, dynamic_axes={"x": {2: "n"}}, dynamo=dynamo
            )
            self.assertEqual(
                [*shapes(result.details["inputs"]), *shapes(result.details["outputs"])],
                ["past_key_values.0.key", "past_key_values.0.value", "x"]
                + ["output.0", "present.0.key", "present.0.value"],
            )
            self.assertTrue(any(each["past_sequence_length"] for each in result.compared_at))

    def test_refuses_caches_that_it_cannot_rebuild(self):
        model = tiny("MistralForCausalLM")
        static = transformers.StaticCache(model.config, 8)
        for cache, cause in (
            (model(tokens(1, 6)).past_key_values, "holds only the last 3 of its 6 tokens"),
            (static, "past_key_values is a StaticCache"),
            (EncoderDecoderCache(DynamicCache(), static), "past_key_values is a StaticCache"),
        ):
            with self.assertRaisesRegex(ferry.CaptureError, cause):
                self.export(model, tokens(1, 2), kwargs={"past_key_values": cache})
        with self.assertRaisesRegex(ferry.CaptureError, "leaves cache empty"):
            self.export(module(lambda self, x, cache: x + 1), (torch.ones(2), DynamicCache()))
        self.assertEqual(self.files(), [])

    def test_does_not_import_transformers(self):
        script = (
            "import ferry, sys, torch; ferry.export(torch.nn.ReLU(), torch.ones(2));"
            "print('transformers' in sys.modules)"
        )
        self.assertEqual(subprocess.check_output([sys.executable, "-c", script]), b"False\n")
