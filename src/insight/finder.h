#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "insight/episode.h"
#include "insight/proof.h"
#include "ledger/slice_memo.h"
#include "ledger/teams.h"

namespace gputally {

// Follows every workload through time and keeps the episodes that last long enough to be findings.
class Finder {
 public:
  // The arguments must outlive it.
  Finder(const FindingSettings& settings, const PriceBook& prices, const TeamBook& teams)
      : settings_(settings), teams_(teams), prices_(prices) {}

  // Takes one slab of time after another.
  void take(std::span<const Slice> slices);
  // The costliest first. Ongoing means at the end of the data.
  std::vector<Finding> finish();

  // From the first to the last instant at which any node was known.
  [[nodiscard]] Interval data() const { return data_; }

 private:
  using NodeId = std::tuple<std::string, std::string, std::string>;
  // A workload; else a device whose owner is unknown; else a node.
  using SubjectId = std::tuple<std::string, std::string, std::string, std::string, DeviceName>;

  // Most subjects have none, and there is a subject for each job of the window.
  using EpisodePtr = std::unique_ptr<Episode>;

  struct Subject {
    EpisodePtr waste;  // idle or hollow
    EpisodePtr stuck;
    EpisodePtr straggler;
    EpisodePtr unrequested;
    EpisodePtr empty;
    std::set<std::string> stuck_pods;  // since that episode began
    Turns turns;
    Millis last_seen = 0;
    bool fell_silent = false;     // rather than being seen to let go
    const Steps* node = nullptr;  // when its last node was known
    bool fleeting = false;        // a new holder of a device or node has nothing to do with the last
  };

  struct Found {
    Steps* node = nullptr;
    Subject* workload = nullptr;
  };

  Steps& node_of(const Slice& slice);
  // Null where there is nobody and nothing to follow.
  Subject* subject_of(const Slice& slice);
  void follow(Subject& subject, SliceRefs& slices);
  void step(Subject& subject, Interval span, const SliceRefs& present);
  void follow_stuck_pods(Subject& subject, const SliceRefs& blocked);
  void track(Subject& subject, EpisodePtr& episode, FindingKind kind, Interval span, const SliceRefs& accused,
             std::optional<double> peer_activity = {});
  void close(Subject& subject, EpisodePtr& episode, bool ongoing = false);
  void close_all(Subject& subject, bool present_at_end);

  const FindingSettings& settings_;
  const TeamBook& teams_;
  PriceCache prices_;
  std::map<NodeId, Steps> known_;
  std::map<SubjectId, Subject> subjects_;
  SliceMemo<Found> found_;               // in those two
  std::set<std::string> with_requests_;  // clusters
  std::set<std::string> with_holders_;   // clusters, on nodes that they list
  std::vector<Finding> findings_;
  Interval data_;
};

}  // namespace gputally
