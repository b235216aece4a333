#include <memory>

#include "ferry/ferry.h"
#include "ferry/tools/cli/cli.h"

class EdgeBackend : public ferry::Backend {
 public:
  std::string_view name() const override { return "edge"; }
  absl::StatusOr<ferry::OnnxProgram> Export(
      const ferry::Program& source,
      const ferry::BackendOptions& options) const override {
    ferry::BackendOptions older = options;
    older.opset = 13;
    return ferry::LegacyBackend().Export(source, older);
  }
};

int main(int argc, char** argv) {
  ferry::Extensions extensions;
  extensions.AddBackend(std::make_shared<EdgeBackend>());
  return ferry::cli::Main(argc, argv, extensions);
}
