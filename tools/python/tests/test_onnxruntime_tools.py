"""ONNX Runtime's own optimizer and quantizers, on portable files.

The 4-bit quantizer needs onnx-ir. tests/package/run installs that in the folder that
FERRY_TEST_ONNX_IR names.
"""

import collections
import os
import sys
from unittest import mock

import ferry
import numpy as np
import onnx
import onnxruntime
import torch
from base_test import ExportTest, module
from models_test import add_sentence_modules, tiny, tokens
from onnxruntime import quantization
from onnxruntime.tools.symbolic_shape_infer import SymbolicShapeInference
from onnxruntime.transformers.optimizer import FusionOptions, optimize_model

# Smaller tables are simply stored twice.
VOCABULARY = 300


def run(path, feed):
    return onnxruntime.InferenceSession(str(path)).run(None, feed)[0]


def operators(path):
    return collections.Counter(node.op_type for node in onnx.load(path).graph.node)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, feed):
        self.feeds = iter([feed])

    def get_next(self):
        return next(self.feeds, None)


class ToolsTest(ExportTest):
    def capture(self, model, output):
        """Exports with any batch and length, and gives inputs of other sizes."""
        wrapper = module(
            lambda self, ids: getattr(self.model(input_ids=ids, use_cache=False), output),
            model=model,
        )
        axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=64)}
        self.export(wrapper.eval(), tokens(2, 5), dynamic_shapes=(axes,))
        return {"ids": tokens(3, 7).numpy()}

    def convert(self, model, *sentence_modules):
        """Exports a checkpoint, and gives inputs for it."""
        checkpoint = self.folder / "checkpoint"
        model.save_pretrained(checkpoint)
        if sentence_modules:
            add_sentence_modules(checkpoint, {"pooling_mode_mean_tokens": True}, *sentence_modules)
        ferry.export_pretrained(checkpoint, self.folder / "out")
        self.path = self.folder / "out/onnx/model.onnx"
        known = {
            "input_ids": tokens(3, 7).numpy(),
            "attention_mask": np.ones((3, 7), np.int64),
            "token_type_ids": np.zeros((3, 7), np.int64),
            "position_ids": np.tile(np.arange(7), (3, 1)),
        }
        ports = onnxruntime.InferenceSession(str(self.path)).get_inputs()
        return {
            port.name: known[port.name]
            if port.name in known
            else np.zeros((3, port.shape[1], 0, port.shape[3]), np.float32)
            for port in ports
        }

    def assert_near(self, path, feed, error):
        expected = run(self.path, feed)
        distance = np.linalg.norm(run(path, feed) - expected) / np.linalg.norm(expected)
        self.assertLess(distance, error)

    def check_tools(self, feed, model_type):
        inferred = SymbolicShapeInference.infer_shapes(onnx.load(self.path))
        self.assertEqual(len(inferred.graph.output[0].type.tensor_type.shape.dim), 3)

        optimized = self.folder / "optimized.onnx"
        options = FusionOptions(model_type)
        # This fusion ignores `approximate`, so it would make GPT-2's GELU the exact one.
        options.enable_bias_gelu = model_type != "gpt2"
        result = optimize_model(str(self.path), model_type, optimization_options=options)
        result.save_model_to_file(str(optimized))
        self.assertGreaterEqual(operators(optimized)["SkipLayerNormalization"], 4)
        self.assert_near(optimized, feed, 1e-4)

        prepared, quantized = self.folder / "prepared.onnx", self.folder / "quantized.onnx"
        quantization.quant_pre_process(self.path, prepared)
        self.assert_near(prepared, feed, 1e-4)

        # Without `reduce_range`, products overflow on some CPUs.
        quantization.quantize_dynamic(prepared, quantized, reduce_range=True)
        self.assertGreaterEqual(operators(quantized)["MatMulInteger"], 8)
        self.assert_near(quantized, feed, 0.2)

        quantization.quantize_static(
            prepared, quantized, Samples(feed), op_types_to_quantize=["MatMul"], reduce_range=True
        )
        self.assertGreaterEqual(operators(quantized)["DequantizeLinear"], 8)
        self.assert_near(quantized, feed, 0.2)

    def check_four_bits(self, feed):
        self.enterContext(mock.patch("sys.path", [*sys.path, os.environ["FERRY_TEST_ONNX_IR"]]))
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        model = onnx.load(self.path)
        tables = [each for each in model.graph.initializer if VOCABULARY in each.dims]
        self.assertEqual([list(each.dims) for each in tables], [[32, VOCABULARY]])
        quantizer = MatMulNBitsQuantizer(model, block_size=16)
        quantizer.process()
        quantized = self.folder / "four_bits.onnx"
        quantizer.model.save_model_to_file(str(quantized))
        # What remains are the two products of attention in each layer.
        found = operators(quantized)
        self.assertEqual((found["MatMulNBits"], found["MatMul"], found["Gemm"]), (9, 4, 0))
        self.assert_near(quantized, feed, 0.5)

    def test_a_captured_encoder(self):
        self.check_tools(self.capture(tiny("BertModel"), "last_hidden_state"), "bert")

    def test_a_sentence_encoder_from_a_checkpoint(self):
        self.check_tools(self.convert(tiny("BertModel"), "Normalize"), "bert")

    def test_a_captured_decoder_with_a_tied_head(self):
        feed = self.capture(tiny("GPT2LMHeadModel", vocab_size=VOCABULARY), "logits")
        self.check_tools(feed, "gpt2")
        self.check_four_bits(feed)

    def test_a_decoder_with_a_tied_head_from_a_checkpoint(self):
        feed = self.convert(tiny("GPT2LMHeadModel", vocab_size=VOCABULARY))
        self.check_tools(feed, "gpt2")
        self.check_four_bits(feed)
