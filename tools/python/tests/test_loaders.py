"""Exported folders in onnxruntime-genai and Optimum, against transformers.

tests/package/run installs each loader in a folder, which these variables name: FERRY_TEST_GENAI and
FERRY_TEST_OPTIMUM.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import ferry
import torch
from base_test import ExportTest
from models_test import EOS, PAD, tiny, tokens

NEW_TOKENS = 8
LENGTHS = (7, 3, 5)


def padded(side):
    ids, positions = tokens(len(LENGTHS), max(LENGTHS)), torch.arange(max(LENGTHS))
    mask = (positions < torch.tensor(LENGTHS)[:, None]).long()
    mask = mask.flip(1) if side == "left" else mask
    return {"input_ids": ids.masked_fill(mask == 0, PAD), "attention_mask": mask}


def generate(model, **inputs):
    return model.generate(**inputs, do_sample=False, max_new_tokens=NEW_TOKENS).tolist()


def before_end(row):
    return row[: row.index(EOS)] if EOS in row else row


class LoadersTest(ExportTest):
    def exported(self, architecture, captured_with="ferry", target="portable"):
        model, checkpoint = tiny(architecture), self.folder / architecture
        model.save_pretrained(checkpoint)
        out = self.folder / f"{architecture}-{target}"
        result = ferry.export_pretrained(checkpoint, out, target=target)
        self.assertEqual((result.captured_with, len(result.compared_at)), (captured_with, 2))
        return model, str(result.path)

    def load(self, variable, jobs):
        """For each (loader, folder, inputs, new tokens), the loader's result."""
        keys = ("loader", "folder", "inputs", "new_tokens")
        done = subprocess.run(
            [sys.executable, Path(__file__).with_name("loader_process.py")],
            input=json.dumps(
                [dict(zip(keys, job, strict=True)) for job in jobs], default=torch.Tensor.tolist
            ),
            env={**os.environ, "PYTHONPATH": os.environ[variable], "HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, 0, done.stderr)
        return json.loads(done.stdout.splitlines()[-1])

    def assert_same_tokens(self, actual, expected):
        self.assertEqual(actual, expected)
        # A model that repeats one token would agree whatever its cache held.
        self.assertGreater(max(len(set(row[-NEW_TOKENS:])) for row in expected), 2, expected)

    def test_genai_generates_for_one_prompt_and_for_a_padded_batch(self):
        for architecture, way, target in (
            ("LlamaForCausalLM", "ferry", "portable"),
            ("GPT2LMHeadModel", "ferry", "portable"),
            ("OPTForCausalLM", "torch.export", "portable"),
            ("MistralForCausalLM", "ferry", "onnxruntime"),
            ("GPT2LMHeadModel", "ferry", "onnxruntime"),
            ("OPTForCausalLM", "torch.export", "onnxruntime"),
        ):
            model, folder = self.exported(architecture, way, target)
            search = json.loads(Path(folder, "genai_config.json").read_text())["search"]
            self.assertEqual(search["past_present_share_buffer"], target == "onnxruntime")
            ids = padded("right")["input_ids"]
            expected = [
                before_end(generate(model, input_ids=row[None, :length])[0][length:])
                for row, length in zip(ids, LENGTHS, strict=True)
            ]
            jobs = [("genai", folder, {"input_ids": each}, NEW_TOKENS) for each in (ids[:1], ids)]
            alone, batch = self.load("FERRY_TEST_GENAI", jobs)
            self.assertEqual(before_end(alone[0]), expected[0], architecture)
            self.assert_same_tokens([before_end(row) for row in batch], expected)

    def test_optimum_generates(self):
        jobs, expected = [], []
        for architecture, way, loader, inputs in (
            ("MistralForCausalLM", "ferry", "ORTModelForCausalLM", padded("left")),
            ("OPTForCausalLM", "torch.export", "ORTModelForCausalLM", padded("left")),
            ("T5ForConditionalGeneration", "ferry", "ORTModelForSeq2SeqLM", padded("right")),
            ("MarianMTModel", "torch.export", "ORTModelForSeq2SeqLM", padded("right")),
            (
                "WhisperForConditionalGeneration",
                "ferry",
                "ORTModelForSpeechSeq2Seq",
                {"input_features": torch.randn(2, 8, 20)},
            ),
        ):
            model, folder = self.exported(architecture, way)
            jobs.append((loader, folder, inputs, NEW_TOKENS))
            expected.append(generate(model, **inputs))
        model, folder = self.exported("LlamaForCausalLM", target="onnxruntime")
        inputs = padded("left")
        jobs.append(("ORTModelForCausalLM", folder, inputs, NEW_TOKENS))
        expected.append(generate(model, **inputs))
        for got, want in zip(self.load("FERRY_TEST_OPTIMUM", jobs), expected, strict=True):
            self.assert_same_tokens(got, want)

    def test_optimum_runs_encoders(self):
        inputs = padded("right")
        inputs["token_type_ids"] = inputs["input_ids"] % 2
        encoder, features = self.exported("BertModel")
        classifier, classes = self.exported("BertForSequenceClassification")
        jobs = [
            ("ORTModelForFeatureExtraction", features, inputs, 0),
            ("ORTModelForSequenceClassification", classes, inputs, 0),
        ]
        states, logits = map(torch.tensor, self.load("FERRY_TEST_OPTIMUM", jobs))
        kept = inputs["attention_mask"] == 1
        torch.testing.assert_close(states[kept], encoder(**inputs)[0][kept], rtol=1e-4, atol=1e-4)
        torch.testing.assert_close(logits, classifier(**inputs).logits, rtol=1e-4, atol=1e-4)
