#include "ferry/api/pass_replay.h"

#include <algorithm>
#include <utility>

#include "ferry/api/conversion.h"

namespace ferry {
namespace {

using rewrite::PassKind;
using Names = std::vector<std::string>;

constexpr char kFirstPass[] = "elaborate", kFirstOnnxPass[] = "lower";

enum class Finding : uint8_t { kAgrees, kDiffers, kUnclear };

class Search {
 public:
  Search(const Program& source, const PassLog& log, const Replay& replay)
      : source_(source), log_(log), replay_(replay) {}

  Names Run() {
    // Each step leaves out more. With nothing left out, the export is known to
    // differ.
    if (auto pass = Bisect({PassKind::kOptimization, PassKind::kOptional}))
      return {*pass};
    if (!replay_.needs_workarounds) {
      if (auto pass = Bisect({PassKind::kWorkaround})) return {*pass};
    }
    return AmongTheRest();
  }

 private:
  Finding Try(const std::set<std::string>& skipped,
              const Program& reference) const {
    PassLog log;
    log.skipped = skipped;
    const absl::StatusOr<OnnxProgram> model = replay_.convert(log);
    if (!model.ok()) return Finding::kUnclear;
    const absl::StatusOr<Verification> verification =
        replay_.verify(*model, reference);
    if (!verification.ok()) return Finding::kUnclear;
    const bool without_workaround =
        std::ranges::any_of(log_.ran, [&](const rewrite::PassInfo& pass) {
          return pass.kind == PassKind::kWorkaround &&
                 skipped.contains(pass.name);
        });
    Finding finding = Finding::kUnclear;
    for (const Trial& trial : verification->trials) {
      // Leaving out a workaround may make the graph invalid, which proves
      // nothing.
      if (trial.outcome == Outcome::kDiffers)
        return trial.outputs.empty() && without_workaround ? Finding::kUnclear
                                                           : Finding::kDiffers;
      if (!trial.outputs.empty()) finding = Finding::kAgrees;
    }
    return finding;
  }

  // The first pass of these kinds with which the export no longer agrees. If it
  // does not agree without any of them, they stay left out.
  std::optional<std::string> Bisect(std::initializer_list<PassKind> kinds) {
    Names suspects;
    std::set<std::string> idle;
    for (const auto& [name, kind] : log_.ran) {
      if (std::ranges::count(kinds, kind) == 0) continue;
      if (log_.changed_something.contains(name)) {
        suspects.push_back(name);
      } else {
        idle.insert(name);
      }
    }
    if (suspects.empty()) return std::nullopt;
    const auto keeping = [&](size_t count) {
      std::set<std::string> skipped = skipped_;
      skipped.insert(idle.begin(), idle.end());
      skipped.insert(suspects.begin() + count, suspects.end());
      return skipped;
    };
    const Finding without = Try(keeping(0), source_);
    if (without == Finding::kDiffers) skipped_ = keeping(0);
    if (without != Finding::kAgrees) return std::nullopt;
    size_t good = 0, bad = suspects.size();
    while (bad - good > 1) {
      const size_t middle = (good + bad) / 2;
      (Try(keeping(middle), source_) == Finding::kDiffers ? bad : good) =
          middle;
    }
    return suspects[good];
  }

  // The primitives can be evaluated too, which tells on which side of lowering
  // the difference arises.
  Names AmongTheRest() const {
    const auto lowering =
        std::ranges::find(log_.ran, kFirstOnnxPass, &rewrite::PassInfo::name);
    PassLog until_lowering;
    until_lowering.skipped = skipped_;
    for (auto pass = lowering; pass != log_.ran.end(); ++pass)
      until_lowering.skipped.insert(pass->name);
    Finding finding = Finding::kUnclear;
    if (lowering != log_.ran.end()) {
      const absl::StatusOr<OnnxProgram> primitives =
          replay_.convert(until_lowering);
      if (primitives.ok()) finding = Try(skipped_, primitives->program);
    }
    Names names;
    for (auto pass = finding == Finding::kDiffers ? lowering : log_.ran.begin();
         pass != (finding == Finding::kAgrees ? lowering : log_.ran.end());
         ++pass) {
      if (log_.changed_something.contains(pass->name) &&
          !skipped_.contains(pass->name))
        names.push_back(pass->name);
    }
    return names;
  }

  const Program& source_;
  const PassLog& log_;
  const Replay& replay_;
  std::set<std::string> skipped_;  // The export differs without these too.
};

}  // namespace

absl::Status PassLog::After(const rewrite::PassInfo& pass, bool changed,
                            const Program& program) {
  if (pass.name == kFirstPass) {
    ran.clear();
    changed_something.clear();
  }
  ran.push_back(pass);
  // The export is compared with the source under the same rounding.
  if (pass.name == kQuantizePass) ran.back().kind = PassKind::kRequired;
  if (changed) changed_something.insert(pass.name);
  return dump ? dump->Add(pass.name, changed, program) : absl::OkStatus();
}

std::vector<std::string> FindPassesAtFault(const Program& source,
                                           const PassLog& log,
                                           const Replay& replay) {
  return Search(source, log, replay).Run();
}

}  // namespace ferry
