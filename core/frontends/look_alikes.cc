#include "ferry/core/frontends/look_alikes.h"

#include <algorithm>
#include <filesystem>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "ferry/core/base/errors.h"
#include "ferry/core/base/text.h"
#include "ferry/core/frontends/mxnet/params.h"
#include "ferry/core/io/onnx_file.h"
#include "ferry/core/io/weight_files.h"
#include "ferry/core/io/wrappers.h"

namespace ferry {
namespace {

absl::Status NoGraph(std::string_view what) {
  return absl::InvalidArgumentError(absl::StrCat(
      "this is ", what,
      ", not a model's graph\n  Build the model in Python, then save it with\n"
      "    torch.export.save(torch.export.export(model.eval(), example_args), "
      "\"model.pt2\")"));
}

}  // namespace

absl::Status ExplainArchive(ZipArchive& archive) {
  if (archive.EnterFolderOf("model.json") && archive.Has("version")) {
    return absl::UnimplementedError(
        "this is a TorchScript archive from PyTorch 1.2 or earlier; load it "
        "with torch.jit.load and save it again");
  }
  if (archive.EnterFolderOf("data.pkl")) {
    const absl::StatusOr<Bytes> pickle = archive.Read("data.pkl");
    if (!pickle.ok()) return pickle.status();
    // Every nn.Module has this attribute.
    return NoGraph(
        absl::StrContains(pickle->view(), "_forward_pre_hooks")
            ? "a module pickled by torch.save, which only Python can run"
            : "a state dict or checkpoint from torch.save");
  }
  if (const std::string wrapper = DescribeWrapper(
          archive, {".pt2", ".pt", ".pth", ".ptl", ".jit", ".torchscript",
                    "-symbol.json", ".params", "config.json", ".safetensors",
                    ".onnx", ".zip", ".tar", ".gz"});
      !wrapper.empty())
    return Invalid("this is ", wrapper);
  if (std::ranges::any_of(archive.names(), [](const std::string& name) {
        return name.ends_with(".npy");
      }))
    return NoGraph("a NumPy .npz file of arrays");
  // A model's file may have any name.
  const std::string wrapper = DescribeWrapper(archive, {""});
  return Invalid("this is ",
                 wrapper.empty() ? "an empty zip archive" : wrapper);
}

absl::Status PointToCheckpoint(const absl::Status& status,
                               const std::string& path) {
  const std::filesystem::path file = path;
  const std::string name = file.filename();
  const bool belongs = name == "config.json" ||
                       name.starts_with("pytorch_model") ||
                       absl::StrContains(name, ".safetensors");
  if (!belongs || !IsPresent(file.parent_path() / "config.json")) return status;
  return absl::InvalidArgumentError(
      absl::StrCat("this is one file of a checkpoint; give its folder, ",
                   file.has_parent_path() ? file.parent_path().string() : "."));
}

absl::Status ExplainFile(const Bytes& file) {
  const std::string_view content = file.view();
  const std::string_view text = absl::StripLeadingAsciiWhitespace(
      WithoutByteOrderMark(content.substr(0, 200)));
  if (content.empty()) return absl::InvalidArgumentError("the file is empty");
  if (text.starts_with("version https://git-lfs")) {
    return absl::InvalidArgumentError(
        "this is a Git LFS pointer; fetch the model with `git lfs pull`");
  }
  if (absl::StartsWithIgnoreCase(text, "<!doctype html") ||
      absl::StartsWithIgnoreCase(text, "<html")) {
    return absl::InvalidArgumentError(
        "this is a web page, as a failed download leaves; download the model "
        "again");
  }
  if (content.size() > 10 &&
      content.substr(5, 5) == std::string_view("\0\0\0{\"", 5)) {
    return NoGraph("a safetensors file of weights");
  }
  if (const std::string wrapper = DescribeWrapper(file, {}); !wrapper.empty())
    return Invalid("this is ", wrapper);
  if (mxnet::LooksLikeParams(content)) {
    return absl::InvalidArgumentError(
        "these are an MXNet model's weights; give its NAME-symbol.json, and "
        "this file with --params");
  }
  if (content.starts_with("GGUF")) return NoGraph("a GGUF file of weights");
  if (content.starts_with("\x80"))
    return NoGraph("a pickle, as the old form of torch.save writes");
  if (text.starts_with('{')) return NoGraph("a JSON file");
  if (LooksLikeOnnx(content))
    return absl::InvalidArgumentError("this is an ONNX model already");
  return NoGraph("a file of an unknown kind");
}

}  // namespace ferry
