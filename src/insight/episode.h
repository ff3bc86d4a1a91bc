#pragma once

#include <span>

#include "insight/finding.h"
#include "insight/proof.h"
#include "ledger/reading_means.h"

namespace gputally {

// A finding in the making: stretches of time in which the same thing was wrong with one subject.
class Episode {
 public:
  explicit Episode(FindingKind kind) { finding_.kind = kind; }

  // `accused` are the slices that show it during `span`. Spans come in order.
  void add(Interval span, std::span<const Slice* const> accused, PriceCache& prices,
           std::optional<double> peer_activity = {});

  [[nodiscard]] const Finding& so_far() const { return finding_; }
  // The most that was observed without a break.
  [[nodiscard]] Millis longest_run() const { return longest_run_; }
  [[nodiscard]] Millis last_seen() const { return finding_.when.to; }
  // How much more memory each device held at its end than at its start.
  [[nodiscard]] double memory_growth() const { return last_memory_.value_or(0) - first_memory_.value_or(0); }
  [[nodiscard]] Finding finish() const;

 private:
  Finding finding_;
  Millis run_ = 0;
  Millis longest_run_ = 0;
  double samples_ = 0;
  ReadingMeans means_;
  std::optional<double> first_memory_;
  std::optional<double> last_memory_;
  Mean peers_;
  Mean throughput_;
};

// "node-a GPU 3"
std::string device_label(const Slice& slice);

}  // namespace gputally
