// Protobuf never holds a large weight: the framing around each one is written
// by hand, and its bytes are streamed from the source.
#include "ferry/backends/onnx/writer/writer.h"

#include <filesystem>
#include <future>
#include <limits>
#include <mutex>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/writer/model_proto.h"
#include "ferry/backends/onnx/writer/weight_stream.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/staging_folder.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

using onnx_backend::Weight;

constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();
constexpr int64_t kPageBytes = 4096;
constexpr int64_t kBytesWorthAThread = 8 << 20;
// The version of a model that stands in while its data file is replaced.
constexpr char kInterim[] = ".interim";

// The tag and length that lead a field of bytes, whose number is below 16.
std::string Frame(int field, uint64_t length) {
  std::string frame(1, static_cast<char>(field << 3 | 2));
  for (; length >= 0x80; length >>= 7)
    frame += static_cast<char>(length | 0x80);
  return frame + static_cast<char>(length);
}

// What precedes the weight's bytes in a graph.
std::string Preamble(const Weight& weight) {
  const std::string header =
      weight.header.SerializeAsString() +
      Frame(onnx::TensorProto::kRawDataFieldNumber, StoredSize(weight));
  return Frame(onnx::GraphProto::kInitializerFieldNumber,
               header.size() + StoredSize(weight)) +
         header;
}

// The bytes of a file.
struct Layout {
  struct Part {
    int64_t offset;
    std::string text;
    const Weight* weight;  // It follows the text. May be null.
  };

  void Add(std::string text, const Weight* weight = nullptr) {
    parts.push_back({size, std::move(text), weight});
    size += std::ssize(parts.back().text) +
            (weight != nullptr ? StoredSize(*weight) : 0);
  }

  // One thread gathers a weight while the other waits for the file.
  absl::Status WriteTo(const std::string& path, const std::string& label,
                       const WriteOptions& options) const {
    OutputFile file(path, label);
    file.Reserve(size);
    std::mutex mutex;
    size_t next = 0;
    int64_t written = 0;
    absl::Status status;
    const auto work = [&] {
      std::unique_lock lock(mutex);
      while (next < parts.size() && file.ok() && status.ok()) {
        const Part& part = parts[next++];
        file.WriteAt(part.offset, part.text);
        if (part.weight == nullptr) continue;
        lock.unlock();
        const absl::Status streamed = StreamWeight(
            *part.weight, [&](int64_t offset, std::string_view piece) {
              const std::lock_guard turn(mutex);
              file.WriteAt(part.offset + std::ssize(part.text) + offset, piece);
            });
        lock.lock();
        status.Update(streamed);
        written += StoredSize(*part.weight);
        if (options.progress)
          options.progress(static_cast<double>(written) / size);
      }
    };
    {
      std::future<void> helper =
          std::async(size < kBytesWorthAThread ? std::launch::deferred
                                               : std::launch::async,
                     work);
      work();
      helper.get();
    }
    FERRY_RETURN_IF_ERROR(status);
    return file.Close();
  }

  std::vector<Part> parts;
  int64_t size = 0;
};

// Moves the weights to `data`, and gives the graph's references to them.
Layout ExternalInitializers(const std::vector<Weight>& weights,
                            const std::string& location, Layout& data) {
  onnx::GraphProto references;
  for (const Weight& weight : weights) {
    data.Add(std::string(-data.size & (kPageBytes - 1), '\0'), &weight);
    onnx::TensorProto& reference = *references.add_initializer() =
        weight.header;
    reference.set_data_location(onnx::TensorProto::EXTERNAL);
    const auto add = [&](std::string_view key, const absl::AlphaNum& value) {
      onnx::StringStringEntryProto& entry = *reference.add_external_data();
      entry.set_key(key);
      entry.set_value(value.Piece());
    };
    add("location", location);
    add("offset", data.size - StoredSize(weight));
    add("length", StoredSize(weight));
  }
  Layout initializers;
  initializers.Add(references.SerializeAsString());
  return initializers;
}

Layout WholeModel(const std::string& head, const std::string& graph,
                  const Layout& initializers) {
  Layout model;
  model.Add(absl::StrCat(head,
                         Frame(onnx::ModelProto::kGraphFieldNumber,
                               graph.size() + initializers.size),
                         graph));
  for (const Layout::Part& part : initializers.parts)
    model.Add(part.text, part.weight);
  return model;
}

}  // namespace

StagedModel::StagedModel() = default;
StagedModel::StagedModel(StagedModel&&) noexcept = default;
StagedModel::~StagedModel() = default;

absl::StatusOr<StagedModel> StagedModel::Write(const OnnxProgram& program,
                                               const std::string& path,
                                               const WriteOptions& options) {
  const std::string name = std::filesystem::path(path).filename();
  if (name.empty())
    return absl::InvalidArgumentError(
        absl::StrCat("cannot write ", path, ": it names no file"));
  google::protobuf::Arena arena;
  auto& proto = *google::protobuf::Arena::Create<onnx::ModelProto>(&arena);
  const std::vector<Weight> weights =
      onnx_backend::BuildModelProto(program, options.source_locations, proto);
  StagedModel staged;
  if (options.infer_shapes)
    staged.warning_ = onnx_backend::InferShapes(weights, proto);
  const std::string graph = proto.graph().SerializeAsString();
  FERRY_RETURN_IF_ERROR(onnx_backend::CheckModelProto(weights, proto));
  proto.clear_graph();
  const std::string head = proto.SerializeAsString();

  FERRY_ASSIGN_OR_RETURN(staged.folder_, StagingFolder::Beside(path));
  Layout initializers, data;
  for (const Weight& weight : weights)
    initializers.Add(Preamble(weight), &weight);
  Layout model = WholeModel(head, graph, initializers);
  const bool external = (options.external_data && !weights.empty()) ||
                        model.size > kMaxMessageBytes;
  if (external) {
    staged.names_.push_back(name + options.data_suffix);
    model = WholeModel(head, graph,
                       ExternalInitializers(weights, staged.names_[0], data));
  }
  if (options.admit)
    FERRY_RETURN_IF_ERROR(options.admit({model.size, data.size}));
  if (external) {
    FERRY_RETURN_IF_ERROR(data.WriteTo(staged.folder_->PathOf(staged.names_[0]),
                                       path + options.data_suffix, options));
    Layout unused;
    const std::string spare = staged.folder_->SpareName(staged.names_[0]);
    FERRY_RETURN_IF_ERROR(
        WholeModel(head, graph, ExternalInitializers(weights, spare, unused))
            .WriteTo(staged.folder_->PathOf(name + kInterim), path, options));
  }
  staged.names_.push_back(name);
  staged.byte_size_ = model.size + data.size;
  FERRY_RETURN_IF_ERROR(model.WriteTo(staged.staged_path(), path, options));
  return staged;
}

std::string StagedModel::staged_path() const {
  return folder_->PathOf(names_.back());
}

absl::Status StagedModel::Publish() {
  if (!has_external_data()) return folder_->Publish(names_);
  return folder_->PublishPair(names_[1], names_[0], names_[1] + kInterim);
}

}  // namespace ferry
