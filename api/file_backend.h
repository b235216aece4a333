#ifndef FERRY_API_FILE_BACKEND_H_
#define FERRY_API_FILE_BACKEND_H_

// A backend for another format than ONNX.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ferry/backends/backend.h"

namespace ferry {

// What happens to a question that the declared sizes leave open.
enum class SizePolicy : uint8_t {
  kProve,          // It is an error, as in the dynamo backend.
  kFollowExample,  // The example answers it, with a warning, as in legacy.
};

// The first passes of Ferry's own backends: elaborate, functionalize and
// declare-index-bounds.
absl::StatusOr<Primitives> Prepare(const Program& source, SizePolicy policy,
                                   const BackendOptions& options = {});

// An argument of a primitive, by the name that `ferry ops --primitives` shows.
// None if the primitive has no such parameter.
const Arg& ArgumentOf(const Node& primitive, std::string_view name);

// The files of one export. They stay in a hidden folder until all are complete.
class OutputFiles {
 public:
  virtual ~OutputFiles() = default;

  // The name of the output, without its folder.
  virtual const std::string& name() const = 0;
  // Adds bytes to the output, or to the companion with this suffix. An error,
  // such as a full disk, fails the export once `FileBackend::Write` has
  // returned.
  virtual void Append(std::string_view bytes, std::string_view suffix = "") = 0;
};

// An implementation keeps no state between calls, so one may serve several
// threads.
class FileBackend {
 public:
  virtual ~FileBackend() = default;

  virtual std::string_view name() const = 0;
  // The suffixes of the files that it writes beside the output, such as
  // ".weights".
  virtual std::vector<std::string> companions() const { return {}; }

  // Calls `Prepare`, and may change or refuse what that gives.
  virtual absl::StatusOr<Primitives> Convert(
      const Program& source, const BackendOptions& options) const = 0;
  virtual absl::Status Write(const Program& primitives,
                             OutputFiles& files) const = 0;

  // Runs a file that `Write` has written, so that Ferry can compare it with the
  // source before publishing it. Without this, the export is "not checked".
  virtual absl::StatusOr<std::vector<HostTensor>> Run(
      const std::string& path, std::span<const HostTensor> inputs) const;
};

}  // namespace ferry

#endif  // FERRY_API_FILE_BACKEND_H_
