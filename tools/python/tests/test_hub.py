"""Which files `export_pretrained` downloads. A folder stands in for the Hub."""

import json
from unittest import mock

import ferry
import huggingface_hub
from base_test import ExportTest
from ferry._pretrained import hub

COMMIT = "0123abcd"


class HubTest(ExportTest):
    def download(self, files, with_code=False):
        """The files that arrive from a repository with these names and contents."""
        snapshot, self.revisions = self.folder / COMMIT, []

        def snapshot_download(name, *, revision, **patterns):
            self.revisions.append(revision)
            for file in huggingface_hub.utils.filter_repo_objects(files, **patterns):
                (snapshot / file).parent.mkdir(parents=True, exist_ok=True)
                (snapshot / file).write_text(json.dumps(files[file]))
            return str(snapshot)

        with mock.patch.object(huggingface_hub, "snapshot_download", snapshot_download):
            self.assertEqual(hub.folder_of("someone/model", "v1", with_code), snapshot)
        return {str(each.relative_to(snapshot)) for each in snapshot.rglob("*") if each.is_file()}

    def test_takes_one_format_of_the_weights_from_one_commit(self):
        wanted = {"config.json", "vocab.txt", "chat_template.jinja", "model.safetensors"}
        others = {"pytorch_model.bin", "tf_model.h5", "onnx/model.onnx", "onnx/config.json", "a.py"}
        self.assertEqual(self.download(dict.fromkeys(wanted | others)), wanted)
        self.assertEqual((self.revisions[0], set(self.revisions[1:])), ("v1", {COMMIT}))

    def test_takes_the_shards_that_the_index_names(self):
        index = {"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}}
        files = dict.fromkeys(["one.safetensors", "two.safetensors", "modeling.py"])
        files["model.safetensors.index.json"] = index
        others = dict.fromkeys(["consolidated.safetensors", "pytorch_model.bin"])
        self.assertEqual(self.download(files | others, with_code=True), set(files))

    def test_takes_older_weights_and_the_modules_of_sentence_transformers(self):
        files = dict.fromkeys(
            ["pytorch_model.bin", "2_Dense/config.json", "2_Dense/model.safetensors"]
        )
        files["modules.json"] = [{"path": ""}, {"path": "2_Dense"}]
        others = dict.fromkeys(["2_Dense/pytorch_model.bin", "training_args.bin"])
        self.assertEqual(self.download(files | others), set(files))

    def test_says_why_there_is_no_checkpoint(self):
        failure = mock.patch.object(
            huggingface_hub, "snapshot_download", side_effect=OSError("404")
        )
        with failure as download:
            with self.assertRaisesRegex(ferry.ExportError, "^./absent is not a folder$"):
                ferry.export_pretrained("./absent", self.folder / "out")
            download.assert_not_called()
            with self.assertRaisesRegex(ferry.ExportError, "cannot be downloaded: OSError: 404"):
                ferry.export_pretrained("someone/absent", self.folder / "out")
        with self.assertRaisesRegex(ValueError, "revision='v1' cannot be honoured"):
            ferry.export_pretrained(self.folder, self.folder / "out", revision="v1")
        self.assertEqual(self.files(), [])
