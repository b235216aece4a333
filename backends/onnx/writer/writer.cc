// Protobuf never holds a large weight: the framing around each one is written
// by hand, and its bytes are streamed from the source.
#include "ferry/backends/onnx/writer/writer.h"

#include <cstring>
#include <filesystem>
#include <limits>

#include "absl/strings/str_cat.h"
#include "ferry/backends/onnx/writer/model_proto.h"
#include "ferry/core/base/files.h"
#include "ferry/core/base/status_macros.h"

namespace ferry {
namespace {

using onnx_backend::Weight;

constexpr int64_t kMaxMessageBytes = std::numeric_limits<int32_t>::max();
constexpr int64_t kPageBytes = 4096;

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
      Frame(onnx::TensorProto::kRawDataFieldNumber, weight.tensor.byte_size());
  return Frame(onnx::GraphProto::kInitializerFieldNumber,
               header.size() + weight.tensor.byte_size()) +
         header;
}

void Stream(const Weight& weight, int64_t start, OutputFile& file) {
  const std::vector<double> factors = weight.row_factors
                                          ? weight.row_factors->ToDoubles()
                                          : std::vector<double>();
  std::vector<float> scaled;
  weight.tensor.Stream([&](int64_t offset, std::string_view piece) {
    if (!factors.empty() && !piece.empty()) {
      const size_t row = weight.tensor.numel() / factors.size(),
                   first = offset / sizeof(float);
      scaled.resize(piece.size() / sizeof(float));
      std::memcpy(scaled.data(), piece.data(), piece.size());
      for (size_t i = 0; i < scaled.size();) {
        const size_t index = (first + i) / row,
                     end = std::min((index + 1) * row - first, scaled.size());
        for (const auto factor = static_cast<float>(factors[index]); i < end;
             ++i)
          scaled[i] *= factor;
      }
      piece = {reinterpret_cast<const char*>(scaled.data()), piece.size()};
    }
    file.WriteAt(start + offset, piece);
  });
}

// The bytes of a file, in order: each text, then the weight that follows it.
struct Layout {
  void Add(std::string text, const Weight* weight = nullptr) {
    size +=
        std::ssize(text) + (weight != nullptr ? weight->tensor.byte_size() : 0);
    parts.emplace_back(std::move(text), weight);
  }

  absl::Status WriteTo(const std::string& path,
                       const std::string& label) const {
    OutputFile file(path, label);
    int64_t offset = 0;
    for (const auto& [text, weight] : parts) {
      file.WriteAt(offset, text);
      offset += std::ssize(text);
      if (weight == nullptr || !file.ok()) continue;
      Stream(*weight, offset, file);
      offset += weight->tensor.byte_size();
    }
    return file.Close();
  }

  std::vector<std::pair<std::string, const Weight*>> parts;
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
    add("offset", data.size - weight.tensor.byte_size());
    add("length", weight.tensor.byte_size());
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
  for (const auto& [text, weight] : initializers.parts) model.Add(text, weight);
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
  if ((options.external_data && !weights.empty()) ||
      model.size > kMaxMessageBytes) {
    staged.names_.push_back(name + ".data");
    model = WholeModel(head, graph,
                       ExternalInitializers(weights, staged.names_[0], data));
    FERRY_RETURN_IF_ERROR(
        data.WriteTo(staged.folder_->PathOf(staged.names_[0]), path + ".data"));
  }
  staged.names_.push_back(name);
  staged.byte_size_ = model.size + data.size;
  FERRY_RETURN_IF_ERROR(model.WriteTo(staged.staged_path(), path));
  return staged;
}

std::string StagedModel::staged_path() const {
  return folder_->PathOf(names_.back());
}

absl::Status StagedModel::Publish() { return folder_->Publish(names_); }

}  // namespace ferry
