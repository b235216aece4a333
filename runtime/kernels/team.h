#ifndef FERRY_RUNTIME_KERNELS_TEAM_H_
#define FERRY_RUNTIME_KERNELS_TEAM_H_

#include <cstdint>

namespace ferry::runtime::kernels {

// A row kernel is written for a team of threads that share one row: a thread
// block on the GPU, and this team of one on the CPU. All members must make the
// same calls, in the same order.
class SoloTeam {
 public:
  int lane() const { return 0; }
  int size() const { return 1; }
  // Waits until what each member has written is visible to the others.
  void Sync() {}

  // Gives every member the combination of all their values.
  template <typename T, typename Combiner>
  T Reduce(T value, Combiner /*combine*/) {
    return value;
  }
  // Combines `first` with the values of the members before this one.
  template <typename T, typename Combiner>
  T Prefix(T first, T /*value*/, Combiner /*combine*/) {
    return first;
  }

  // Lets every member `Read` this one's value, until the next call to the team.
  void Publish(double value) { published_ = value; }
  double Read(int /*lane*/) const { return published_; }

 private:
  double published_ = 0;
};

}  // namespace ferry::runtime::kernels

#endif  // FERRY_RUNTIME_KERNELS_TEAM_H_
