// The parsers of containers and of files of tensors.

#include <algorithm>

#include "absl/base/no_destructor.h"
#include "ferry/api/conversion.h"
#include "ferry/backends/onnx/quantize/samples.h"
#include "ferry/core/frontends/mxnet/params.h"
#include "ferry/core/io/tensor_formats.h"
#include "ferry/core/io/torch_save.h"
#include "ferry/core/io/zip.h"
#include "ferry/core/ir/parser.h"
#include "ferry/tests/fuzz/archives.h"
#include "ferry/tests/fuzz/seeds.h"
#include "ferry/tests/fuzz/targets.h"

namespace ferry::fuzz {
namespace {

// Reads the elements, so that a view beyond its storage shows.
void Touch(const HostTensor& tensor) {
  if (tensor.numel() <= 1 << 12) tensor.Copy();
}

template <typename Map>
bool TouchEach(const absl::StatusOr<Map>& tensors) {
  if (!tensors.ok()) return false;
  for (const auto& [name, tensor] : *tensors) Touch(tensor);
  return true;
}

bool TouchFile(const absl::StatusOr<TensorFile>& file) {
  if (!file.ok()) return false;
  for (const NamedTensor& each : file->tensors) Touch(each.tensor);
  return file->skipped.empty();
}

bool RunZip(std::string_view input) {
  auto archive = ZipArchive::Open(Bytes::CopyOf(input));
  return archive.ok() &&
         std::ranges::count_if(archive->names(), [&](const std::string& name) {
           return !archive->Read(name).ok();
         }) == 0;
}

Inputs ZipSeeds() {
  const std::string path = std::string(kPt2) + "fixed.npz";
  return {Read(path), Zip(Unzip(path), true),
          Read(std::string(kPt2) + "state_dict.pt")};
}

bool RunPickle(std::string_view input) {
  static const absl::NoDestructor storage(
      Bytes::CopyOf(std::string(1 << 12, '\1')));
  const absl::StatusOr<Pickle> pickle = ReadPickle(
      input, {.storage = [](std::string_view) { return *storage; },
              .allows_class =
                  [](std::string_view name) { return name.starts_with("__"); },
              .has_enums = true});
  if (!pickle.ok()) return false;
  for (const PickleValue& value : pickle->values) {
    if (value.kind == PickleValue::Kind::kTensor) Touch(value.tensor);
  }
  return true;
}

Inputs PickleSeeds() {
  Inputs seeds = EntriesOf(kScript, ".pt", ".pkl");
  std::ranges::copy(EntriesOf(kPt2, ".pt", ".pkl"), std::back_inserter(seeds));
  return Small(seeds, 1024);
}

// The form of torch.save before PyTorch 1.6, with one tensor of two floats.
Inputs LegacySeeds() {
  using namespace std::string_literals;
  return {
      "\x80\x02\x8A\x0A\x6C\xFC\x9C\x46\xF9\x20\x6A\xA8\x50\x19."
      "\x80\x02M\xE9\x03."
      "\x80\x02}X\x0D\0\0\0little_endian\x88s."
      "\x80\x02}X\x01\0\0\0wctorch._utils\n_rebuild_tensor_v2\n"
      "((X\x07\0\0\0storagectorch\nFloatStorage\nX\x01\0\0\0kX\x03\0\0\0cpu"
      "K\x02NtQK\0K\x02\x85K\x01\x85\x89}tRs."
      "\x80\x02]X\x01\0\0\0ka."
      "\x02\0\0\0\0\0\0\0\0\0\x80?\0\0\0@"s};
}

bool RunNpy(std::string_view input) {
  const absl::StatusOr<HostTensor> tensor = ReadNpy(Bytes::CopyOf(input));
  if (tensor.ok()) Touch(*tensor);
  return tensor.ok();
}

// The input is the array of ids. The other array is sound.
bool RunCalibration(std::string_view input) {
  static const absl::NoDestructor program(*PrimitivesOf(*ParseProgram(R"(
    graph(%ids: i64[n=2, 3], %scale: f32[n, 1, 1]) {
      %table = constant(f32[4, 1]{1, 2, 3, 4})
      %rows = aten::embedding(%table, %ids)
      %y = aten::mul(%rows, %scale)
      return %y
    })"),
                                                        {},
                                                        Overrides(nullptr)));
  const absl::StatusOr<HostTensor> ids = ReadNpy(Bytes::CopyOf(input));
  if (!ids.ok()) return false;
  const TensorFile file = {
      .tensors = {
          {"ids", *ids},
          {"scale", HostTensor::FromInts(DType::kF32, {4, 1, 1}, Dims(4, 1))}}};
  std::vector<std::string> warnings;
  const auto batches = quantize::SplitSamples(file, *program, warnings);
  if (!batches.ok()) return false;
  for (const quantize::Batch& batch : *batches) batch.Load(*program);
  return true;
}

Inputs CalibrationSeeds() {
  Inputs seeds;
  for (const std::string type : {"|u1", "<i2", ">i8", "<f4"}) {
    const std::string header =
        "{'descr': '" + type + "', 'fortran_order': False, 'shape': (4, 3), }";
    seeds.push_back("\x93NUMPY" + LittleEndian(1, 2) +
                    LittleEndian(header.size(), 2) + header +
                    std::string(96, '\0'));
  }
  return seeds;
}

constexpr Target kFileParsers[] = {
    {"zip", RunZip, ZipSeeds},
    {"pickle_parser", RunPickle, PickleSeeds},
    {"state_dict",
     [](std::string_view input) {
       return TouchEach(ReadStateDict(Bytes::CopyOf(input)));
     },
     LegacySeeds},
    {"npz", RunNpy, [] { return Small(EntriesOf(kPt2, ".npz", ".npy"), 160); },
     true},
    {"safetensors",
     [](std::string_view input) {
       return TouchFile(ReadSafetensors(Bytes::CopyOf(input)));
     },
     [] { return Files("tests/nn/fixtures/sharded", ".safetensors"); }},
    {"mxnet_params",
     [](std::string_view input) {
       return TouchEach(mxnet::ParseParams(Bytes::CopyOf(input)));
     },
     [] { return Small(Files(kMxnet, ".params"), 1500); }},
    {"calibration", RunCalibration, CalibrationSeeds, true},
};

}  // namespace

std::span<const Target> FileParsers() { return kFileParsers; }

}  // namespace ferry::fuzz
