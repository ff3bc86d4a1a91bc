#include "insight/episode.h"

#include <algorithm>

namespace gputally {

std::string device_label(const Slice& slice) {
  return (slice.place->node.empty() ? "" : slice.place->node + " ") + (slice.device ? slice.device->text() : "GPU");
}

void Episode::add(Interval span, std::span<const Slice* const> accused, PriceCache& prices,
                  std::optional<double> peer_activity) {
  Finding& f = finding_;
  Interval seen;
  for (const Slice* slice : accused) seen = seen.spanning(slice->when.within(span));
  if (f.when.empty()) {
    f.owner = *accused[0]->owner;
    f.owner.pod.clear();
    f.place = *accused[0]->place;
  } else if (seen.from - f.when.to > kToleratedGap) {
    run_ = 0;
  }
  f.when = f.when.spanning(seen);
  f.observed += seen.length();
  run_ += seen.length();
  longest_run_ = std::max(longest_run_, run_);

  // Nodes are scraped at different instants, so a job's GPUs run out of data one after another.
  const bool only_a_tail = seen.length() < kBucket && f.gpus > 0;
  if (!only_a_tail) {
    f.gpus = 0;
    f.monthly_cost = {};
    f.pods.clear();
    f.devices.clear();
  }
  Mean memory;
  for (const Slice* slice : accused) {
    const Millis length = slice->when.within(span).length();
    const GpuTime time = gpu_time(slice->cards(), length);
    const std::optional<Price>& price = prices.find(*slice->place, span.from);
    f.time += time;
    f.cost.add(gpu_hours(time), price);
    if (!only_a_tail && slice->when.holds(counting_instant(seen))) {
      f.gpus += slice->cards();
      f.monthly_cost.add(slice->cards() * kHoursInAMonth, price);
      if (!slice->owner->pod.empty()) f.pods.insert(slice->owner->pod);
      if (slice->device) f.devices.insert(device_label(*slice));
    }
    if (!slice->place->node.empty()) f.nodes.insert(slice->place->node);
    if (slice->kind == SliceKind::kHeld) f.attribution = std::max(f.attribution, slice->attribution);
    f.estimated |= slice->estimated;
    f.in_kubernetes |= slice->pods_known;
    if (!slice->note.empty()) f.note = slice->note;
    samples_ += slice->samples * static_cast<double>(length) / static_cast<double>(slice->when.length());
    const auto weight = static_cast<double>(length);
    means_.add(slice->reading, weight);
    throughput_.add(slice->throughput, weight);
    peers_.add(peer_activity, weight);
    memory.add(slice->reading.memory_used, weight);
  }
  if (memory.value()) last_memory_ = memory.value();
  if (!first_memory_) first_memory_ = last_memory_;
}

Finding Episode::finish() const {
  Finding f = finding_;
  f.samples = static_cast<int>(std::lround(std::min(samples_, 2e9)));
  f.reading = means_.value();
  f.throughput = throughput_.value();
  f.peer_activity = peers_.value();
  return f;
}

}  // namespace gputally
