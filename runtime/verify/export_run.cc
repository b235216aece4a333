#include "ferry/runtime/verify/export_run.h"

#include <algorithm>
#include <utility>

namespace ferry::verify {

EarlyRun::EarlyRun(Inputs inputs, ExportRun start, Runner runner)
    : inputs_(std::move(inputs)),
      watches_ties_(start.watches_ties),
      run_(std::move(start)),
      sharing_(std::in_place),
      thread_([this, runner = std::move(runner)] {
        runner(run_, is_abandoned_);
        EndSharing();
      }) {}

EarlyRun::~EarlyRun() {
  is_abandoned_ = true;
  EndSharing();
}

bool EarlyRun::IsFor(const Inputs& inputs, bool watches_ties) const {
  return watches_ties == watches_ties_ &&
         std::ranges::equal(inputs, inputs_, &HostTensor::IsSameView);
}

ExportRun EarlyRun::Wait() && {
  EndSharing();
  thread_.join();
  return std::move(run_);
}

void EarlyRun::EndSharing() {
  std::call_once(sharing_ended_, [this] { sharing_.reset(); });
}

}  // namespace ferry::verify
