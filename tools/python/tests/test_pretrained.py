"""`ferry.export_pretrained`, with the native program's definitions and with a capture."""

import json
import subprocess
import sys
from unittest import mock

import ferry
import huggingface_hub
import safetensors.torch
import torch
import transformers
from base_test import ExportTest, shapes
from ferry._pretrained import sentence_head
from models_test import add_sentence_modules, tiny, tokens, write_json


class FolderTest(ExportTest):
    def setUp(self):
        super().setUp()
        self.checkpoint, self.out = self.folder / "checkpoint", self.folder / "out"
        self.path = self.out / "onnx/model.onnx"

    def save(self, architecture, **changes):
        model = tiny(architecture, **changes)
        model.save_pretrained(self.checkpoint)
        return model

    def export_folder(self, captured_with, comparisons=2, **options):
        result = ferry.export_pretrained(self.checkpoint, self.out, **options)
        self.assertEqual((result.path, result.captured_with), (self.out, captured_with))
        self.assertEqual(len(result.compared_at), comparisons, self.warned())
        self.assertEqual(self.files(), ["checkpoint", "out"])
        return result

    def graphs(self):
        return sorted(each.name for each in (self.out / "onnx").iterdir())

    def without_torch(self):
        """Exports in a Python that cannot import torch or transformers."""
        script = (
            "import ferry, sys; sys.modules.update(torch=None, transformers=None);"
            "ferry.export_pretrained(*sys.argv[1:])"
        )
        command = [sys.executable, "-c", script, self.checkpoint, self.out]
        return subprocess.run(command, capture_output=True, text=True)


class NativeTest(FolderTest):
    def test_downloads_a_decoder_and_compares_its_steps(self):
        self.save("MistralForCausalLM")
        with mock.patch.object(huggingface_hub, "snapshot_download", return_value=self.checkpoint):
            result = ferry.export_pretrained("someone/model", self.out)
        self.assertEqual(
            (result.captured_with, result.details["task"]), ("ferry", "text-generation")
        )
        self.assertEqual([point["batch_size"] for point in result.compared_at], [3, 1])
        self.assertEqual((self.graphs(), self.warned()), (["model.onnx"], ""))
        self.assertTrue((self.out / "genai_config.json").exists())

    def test_an_encoder_decoder_and_then_its_encoder_alone(self):
        self.save("T5ForConditionalGeneration")
        self.export_folder("ferry")
        self.assertEqual(self.graphs(), ["decoder_model_merged.onnx", "encoder_model.onnx"])
        (self.out / "notes.txt").write_text("mine")
        self.export_folder("ferry", task="feature-extraction", external_data=True)
        self.assertEqual(self.graphs(), ["model.onnx", "model.onnx_data"])
        self.assertEqual((self.out / "notes.txt").read_text(), "mine")

    def test_half_precision(self):
        self.save("LlamaForCausalLM")
        self.export_folder("ferry", precision="fp16")
        self.assertIn("f16[", self.inspect())

    def test_quantizes_native_and_captured_models(self):
        for architecture, how in (
            ("LlamaForCausalLM", "ferry"),
            ("OPTForCausalLM", "torch.export"),
        ):
            ids = torch.randint(3, self.save(architecture).config.vocab_size, (16, 6))
            result = self.export_folder(how, precision="int8", calibration={"input_ids": ids})
            self.assertEqual(result.details["quantization"]["calibration_samples"], 14)
            self.assertIn("MatMulInteger", self.inspect())

    def test_sentence_embeddings(self):
        self.save("BertModel")
        add_sentence_modules(self.checkpoint, {"pooling_mode_mean_tokens": True}, "Normalize")
        self.assertIn("sentence_embedding", shapes(self.export_folder("ferry").details["outputs"]))

    def test_publishes_nothing_after_a_difference_in_a_later_step(self):
        self.save("LlamaForCausalLM")
        usual = transformers.DynamicCache.update

        def forgetful(cache, keys, values, *args, **kwargs):
            return usual(cache, keys * (0.9 if keys.shape[2] == 1 else 1), values, *args, **kwargs)

        with mock.patch.object(transformers.DynamicCache, "update", forgetful):
            with self.assertRaisesRegex(ferry.VerificationError, "logits of step 2 differs"):
                ferry.export_pretrained(self.checkpoint, self.out)
        self.assertEqual(self.files(), ["checkpoint"])

    def test_a_broken_checkpoint_is_not_captured(self):
        self.save("LlamaForCausalLM")
        (self.checkpoint / "model.safetensors").unlink()
        with self.assertRaisesRegex(ferry.ExportError, "model.safetensors") as raised:
            ferry.export_pretrained(self.checkpoint, self.out)
        self.assertNotIsInstance(raised.exception, ferry.CaptureError)
        self.assertEqual(self.files(), ["checkpoint"])

    def test_does_not_write_into_the_checkpoint(self):
        self.save("LlamaForCausalLM")
        with self.assertRaisesRegex(ferry.ExportError, "would change the checkpoint"):
            ferry.export_pretrained(self.checkpoint, self.checkpoint)

    def test_needs_neither_torch_nor_transformers(self):
        self.save("LlamaForCausalLM")
        done = self.without_torch()
        self.assertEqual((done.returncode, self.graphs()), (0, ["model.onnx"]))
        self.assertIn(
            "not checked: the live model, which needs torch and transformers", done.stderr
        )


class CapturedTest(FolderTest):
    def test_a_decoder_with_external_data(self):
        self.save("OPTForCausalLM")
        result = self.export_folder("torch.export", external_data=True, verify="strict")
        self.assertEqual(
            list(shapes(result.details["inputs"]).items())[:4],
            [
                ("input_ids", ["batch_size", "sequence_length"]),
                ("attention_mask", ["batch_size", "past_sequence_length + sequence_length"]),
                ("position_ids", ["batch_size", "sequence_length"]),
                ("past_key_values.0.key", ["batch_size", 4, "past_sequence_length", 8]),
            ],
        )
        self.assertEqual((self.graphs(), self.warned()), (["model.onnx", "model.onnx_data"], ""))

    def test_a_mixture_of_experts(self):
        self.save("OlmoeForCausalLM")
        self.export_folder("torch.export")

    def test_an_image_model_takes_the_size_that_its_processor_gives(self):
        self.save("Dinov2Model")
        crop = {"do_center_crop": True, "crop_size": {"height": 28, "width": 28}}
        write_json(self.checkpoint / "preprocessor_config.json", crop)
        inputs = shapes(self.export_folder("torch.export").details["inputs"])
        self.assertEqual(inputs, {"pixel_values": ["batch_size", 3, 28, 28]})

    def test_a_convolutional_model_takes_any_size(self):
        self.save("ResNetForImageClassification")
        inputs = shapes(self.export_folder("torch.export").details["inputs"])
        self.assertEqual(inputs, {"pixel_values": ["batch_size", 3, "height", "width"]})

    def test_an_audio_model(self):
        self.save("Wav2Vec2ForCTC")
        inputs = shapes(self.export_folder("torch.export").details["inputs"])
        self.assertEqual(inputs, {"input_values": ["batch_size", "num_samples"]})

    def test_sentence_embeddings_are_truncated_under_a_synonym_of_the_task(self):
        self.save("MPNetModel")
        add_sentence_modules(self.checkpoint, {"pooling_mode": "mean"})
        write_json(self.checkpoint / "config_sentence_transformers.json", {"truncate_dim": 6})
        result = self.export_folder("torch.export", task="sentence-similarity")
        self.assertEqual(shapes(result.details["outputs"])["sentence_embedding"], ["batch_size", 6])

    def test_sentence_embeddings_with_a_dense_layer(self):
        model, dense = self.save("MPNetModel"), torch.nn.Linear(32, 5)
        add_sentence_modules(self.checkpoint, {"pooling_mode": "mean"}, "Dense", "Normalize")
        write_json(self.checkpoint / "2_Dense/config.json", {"in_features": 32, "out_features": 5})
        weights = {f"linear.{name}": each for name, each in dense.state_dict().items()}
        safetensors.torch.save_file(weights, self.checkpoint / "2_Dense/model.safetensors")
        self.export_folder("torch.export")

        ids, mask = tokens(1, 6), torch.tensor([[1, 1, 1, 1, 0, 0]])
        expected = dense(model(ids[:, :4]).last_hidden_state.mean(1)).tanh()
        outputs = self.run_file({"input_ids": ids, "attention_mask": mask})
        torch.testing.assert_close(outputs["sentence_embedding"], expected / expected.norm())

    def test_pooling_modes_skip_padding_on_either_side(self):
        states = torch.tensor([9.0, 1, 5, 3, 9]).reshape(1, 5, 1)
        modes = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
        add_sentence_modules(self.checkpoint, {"pooling_mode": modes})
        pooled = sentence_head.load(self.checkpoint)(states, torch.tensor([[0, 1, 1, 1, 0]]))
        torch.testing.assert_close(pooled, torch.tensor([[1, 5, 3, 9 / 3**0.5, 20 / 6, 3]]))

        add_sentence_modules(self.checkpoint, {}, "LSTM")
        with self.assertRaisesRegex(ferry.ExportError, "lists Transformer, Pooling, LSTM"):
            sentence_head.load(self.checkpoint)

    def test_a_task_takes_another_head_but_never_a_random_one(self):
        self.save("ElectraForTokenClassification")
        with self.assertRaisesRegex(ferry.CaptureError, "lacks qa_outputs.bias and 1 more"):
            ferry.export_pretrained(self.checkpoint, self.out, task="question-answering")
        result = self.export_folder("torch.export", task="feature-extraction")
        self.assertEqual(list(shapes(result.details["outputs"])), ["last_hidden_state"])

    def test_example_inputs_for_a_model_of_text_and_images(self):
        self.save("CLIPModel")
        with self.assertRaisesRegex(ferry.CaptureError, "Pass example_inputs"):
            ferry.export_pretrained(self.checkpoint, self.out)
        example = {"input_ids": tokens(3, 5), "pixel_values": torch.randn(2, 3, 16, 16)}
        result = self.export_folder("torch.export", comparisons=1, example_inputs=example)
        self.assertEqual(
            shapes(result.details["outputs"])["logits_per_text"],
            ["input_ids_count", "pixel_values_count"],
        )

    def test_custom_code_runs_only_if_it_is_trusted(self):
        model = self.save("BertModel")
        (self.checkpoint / "doubled.py").write_text(
            "import transformers\n"
            "class Config(transformers.BertConfig):\n"
            "    model_type = 'doubled'\n"
            "class Doubled(transformers.BertModel):\n"
            "    config_class = Config\n"
            "    def forward(self, input_ids, attention_mask, **options):\n"
            "        states = super().forward(input_ids, attention_mask).last_hidden_state\n"
            "        return {'last_hidden_state': 2 * states}\n"
        )
        config = json.loads((self.checkpoint / "config.json").read_text())
        config |= {"model_type": "doubled", "architectures": ["Doubled"]}
        config["auto_map"] = {"AutoConfig": "doubled.Config", "AutoModel": "doubled.Doubled"}
        write_json(self.checkpoint / "config.json", config)
        with self.assertRaisesRegex(ferry.CaptureError, "trust_remote_code=True"):
            ferry.export_pretrained(self.checkpoint, self.out)

        # transformers copies the code to its cache, and imports it from there.
        cache = str(self.checkpoint / "modules")
        self.enterContext(mock.patch("transformers.dynamic_module_utils.HF_MODULES_CACHE", cache))
        self.export_folder("torch.export", trust_remote_code=True)
        inputs = {"input_ids": tokens(1, 4), "attention_mask": torch.ones(1, 4).long()}
        torch.testing.assert_close(
            self.run_file(inputs)["last_hidden_state"], 2 * model(**inputs).last_hidden_state
        )

    def test_says_what_a_capture_lacks(self):
        self.save("MambaForCausalLM")
        self.assertIn("torch.export needs torch and transformers", self.without_torch().stderr)
        with self.assertRaisesRegex(ferry.CaptureError, "has no cache of keys and values"):
            ferry.export_pretrained(self.checkpoint, self.out)
        self.assertEqual(self.files(), ["checkpoint"])
