#include "feeds/write_decoder.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "formats/remote_write_reader.h"

namespace gputally {
namespace {

// A pod's request for GPUs can come a little after its other series, and a node's GPUs minutes after it.
bool worth_asking_again(unsigned passes) { return passes < 8 || passes % 8 == 0; }

}  // namespace

void WriteDecoder::forget_retired() {
  if (std::exchange(generation_, history_.generation()) == history_.generation()) return;
  boost::unordered::erase_if(known_, [](const auto& entry) {
    const SeriesPtr& series = entry.second.target.series;
    return !series || series->retired;
  });
}

// Most of the time goes in waiting for memory. Loops that do little else wait for several series at once.
void WriteDecoder::take_known(Intake& intake) {
  for (Entry& entry : entries_) {
    const auto found = known_.find(entry.key);
    if (found == known_.end()) continue;
    entry.known = &found->second;
    prefetch(entry.known->target.series.get());
  }
  std::erase_if(entries_, [&](const Entry& entry) {
    if (entry.known == nullptr || (entry.known->target.for_now && worth_asking_again(++entry.known->passes)))
      return false;
    intake.add(entry.known->target, points_of(entry));
    return true;
  });
}

void WriteDecoder::take_new(Intake& intake, const std::string& cluster, bool only) {
  const auto take = [&](const Entry& entry, Intake::Target target) {
    intake.add(target, points_of(entry));
    // Refusals are not kept, so that each reply can give their reason.
    if (target.reason != Drop::kUnrelated) return;
    if (known_.size() >= 2 * history_.options().limits.series) known_.clear();
    known_[entry.key].target = std::move(target);
  };
  std::vector<std::pair<const Entry*, Labels>> undecided;
  for (const Entry& entry : entries_) {
    if (const auto found = known_.find(entry.key); found != known_.end() && !found->second.target.for_now) {
      intake.add(found->second.target, points_of(entry));
    } else if (auto labels = parse_label_bytes(entry.label_bytes); !labels) {
      intake.tally().drop(Drop::kBadLabels, entry.count, labels.error().message);
    } else if (Intake::Target target = intake.resolve(*labels, cluster, only); target.for_now) {
      undecided.emplace_back(&entry, std::move(*labels));
    } else {
      take(entry, std::move(target));
    }
  }
  // So that the order of a body's series does not matter.
  for (const auto& [entry, labels] : undecided) take(*entry, intake.resolve(labels, cluster, only));
}

Result<Tally> WriteDecoder::write(std::string_view body, const std::string& cluster, bool only, Millis now) {
  const std::uint64_t seed = XXH3_64bits(cluster.data(), cluster.size()) + (only ? 1 : 0);
  entries_.clear();
  points_.clear();
  GT_TRY(read_write_request(body, max_unpacked_, [&](const WrittenSeries& series) {
    if (series.samples.empty()) return;
    const XXH128_hash_t hash = XXH3_128bits(series.label_bytes.data(), series.label_bytes.size());
    entries_.push_back({{hash.low64 ^ seed, hash.high64}, series.label_bytes, points_.size(), series.samples.size()});
    for (const Point& point : series.samples) points_.push_back(point);
  }));
  return history_.write(now, [&](Intake& intake) {
    forget_retired();
    intake.reserve(points_.size());
    take_known(intake);
    take_new(intake, cluster, only);
    return Status();
  });
}

}  // namespace gputally
