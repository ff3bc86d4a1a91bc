#pragma once

#include <algorithm>

#include "insight/verdict.h"

// What it takes to accuse a workload. Findings and alerts both go by this, so that they agree.
namespace gputally {

// A longer silence breaks a run: nobody knows what happened in it.
inline constexpr Millis kToleratedGap = 15 * kMinute;
// For each GPU. Fewer could all have fallen between bursts.
inline constexpr int kFewestSamples = 4;
// A model that is being loaded fills memory before its first kernel runs, but not for longer than this.
inline constexpr Millis kLongestLoad = 3 * kHour;

// Tells a workload that works in bursts, and so may pause for longer, from one that has stopped.
struct Turns {
  static constexpr int kBursty = 3;

  int count = 0;  // 1 after work, 2 after idling as well, 3 after working again

  void note(const Verdict& verdict) {
    const bool turned = count % 2 == 0 ? verdict.busy() : verdict.activity == Verdict::Activity::kIdle;
    if (turned && count < kBursty) ++count;
  }
  [[nodiscard]] bool has_worked() const { return count > 0; }
  [[nodiscard]] bool bursty() const { return count == kBursty; }
};

// A workload's GPUs are counted at one instant near the end, so that a pod and its successor on one GPU count once.
inline Millis counting_instant(Interval seen) { return seen.to - 1 - std::min(kMinute, seen.length() / 2); }

}  // namespace gputally
