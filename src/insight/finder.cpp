#include "insight/finder.h"

#include <algorithm>

namespace gputally {
namespace {

using Activity = Verdict::Activity;

// The kubelet can lag behind a pod's start, but not by this much.
constexpr Millis kUnrequestedAfter = 10 * kMinute;
// Series of one scrape end within this of one another.
constexpr Millis kSameScrape = 5 * kSecond;
constexpr double kSmallestLoad = 1024 * kMebibyte;

// Of an episode that ends in a workload's first work.
bool was_loading(const Episode& episode) {
  return episode.so_far().kind == FindingKind::kIdle && episode.so_far().observed <= kLongestLoad &&
         episode.memory_growth() >= kSmallestLoad;
}

}  // namespace

Steps& Finder::node_of(const Slice& slice) {
  Steps*& node = found_[slice].node;
  if (node == nullptr) node = &known_[{slice.place->cluster, slice.place->node, slice.place->host}];
  return *node;
}

Finder::Subject* Finder::subject_of(const Slice& slice) {
  const Place& place = *slice.place;
  const Owner& owner = *slice.owner;
  if (owner.kind == kProcess || owner.known()) {
    Subject*& workload = found_[slice].workload;
    if (workload != nullptr) return workload;
    return workload = &subjects_[owner.kind == kProcess
                                     ? SubjectId{place.cluster, place.node + place.host, owner.user, owner.workload, {}}
                                     : SubjectId{place.cluster, owner.ns, owner.kind, owner.workload, {}}];
  }
  if (!slice.device && slice.kind != SliceKind::kEmpty) return nullptr;
  Subject& subject =
      subjects_[{place.cluster, place.node, place.host, "", slice.device ? *slice.device : DeviceName()}];
  subject.fleeting = true;
  return &subject;
}

void Finder::take(std::span<const Slice> slices) {
  std::vector<std::pair<Subject*, const Slice*>> followed;
  for (const Slice& slice : slices) {
    if (slice.kind == SliceKind::kRequested) with_requests_.insert(slice.place->cluster);
    if (slice.kind == SliceKind::kHeld && slice.pods_known) with_holders_.insert(slice.place->cluster);
    if (slice.bridged || slice.kind == SliceKind::kRequested) continue;
    if (slice.kind == SliceKind::kCapacity) {
      cover(node_of(slice), {{slice.when.from, slice.when.to, 1}});
      data_ = data_.spanning(slice.when);
    } else if (Subject* subject = subject_of(slice)) {
      followed.emplace_back(subject, &slice);
    }
  }
  std::ranges::sort(followed);
  SliceRefs own;
  for (auto next = followed.begin(); next != followed.end(); own.clear()) {
    Subject* subject = next->first;
    for (; next != followed.end() && next->first == subject; ++next) own.push_back(next->second);
    follow(*subject, own);
  }
  found_.age();
}

// Cuts time at the buckets in which any of the subject's slices starts or ends.
void Finder::follow(Subject& subject, SliceRefs& slices) {
  std::vector<Millis> edges;
  for (const Slice* slice : slices) {
    edges.insert(edges.end(), {slice->bucket(), floor_to(slice->when.to, kBucket), ceil_to(slice->when.to, kBucket)});
  }
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  if (!std::ranges::is_sorted(slices, {}, &Slice::bucket)) std::ranges::stable_sort(slices, {}, &Slice::bucket);
  SliceRefs present;
  auto next = slices.begin();
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    std::erase_if(present, [&](const Slice* slice) { return slice->when.to <= edges[i]; });
    for (; next != slices.end() && (*next)->bucket() <= edges[i]; ++next) present.push_back(*next);
    if (!present.empty()) step(subject, {edges[i], edges[i + 1]}, present);
  }
}

void Finder::step(Subject& subject, Interval span, const SliceRefs& present) {
  const Slice& first = **std::ranges::min_element(present, {}, [](const Slice* slice) { return slice->when.from; });
  const Slice& last = **std::ranges::max_element(present, {}, [](const Slice* slice) { return slice->when.to; });
  // Away while its node was being watched: what comes back starts afresh.
  const Millis away = subject.node == nullptr
                          ? 0
                          : covered(*subject.node, {subject.last_seen, std::max(subject.last_seen, first.when.from)});
  if (away > (subject.fleeting ? kSameScrape : kToleratedGap)) close_all(subject, false);
  subject.last_seen = std::min(last.when.to, span.to);
  subject.fell_silent = last.last_word && !last.pods_known;
  subject.node = &node_of(last);

  const Verdict verdict = judge_together(present);

  if (verdict.busy() && !subject.turns.has_worked() && subject.waste && was_loading(*subject.waste))
    subject.waste.reset();
  if (verdict.activity == Activity::kWorking || (verdict.held.empty() && !verdict.blocked.empty())) {
    close(subject, subject.waste);
  } else if (verdict.activity != Activity::kUnknown) {
    track(subject, subject.waste, verdict.activity == Activity::kIdle ? FindingKind::kIdle : FindingKind::kHollow, span,
          verdict.held);
  }
  // After the episode is judged: what a workload does later does not excuse an earlier pause.
  subject.turns.note(verdict);

  // Only the same GPU lagging throughout is a straggler; in a pipeline they take turns.
  const auto lagged_before = [&](const Slice* slice) {
    return subject.straggler->so_far().devices.contains(device_label(*slice));
  };
  if (subject.straggler && verdict.activity != Activity::kUnknown &&
      std::ranges::none_of(verdict.stragglers, lagged_before)) {
    close(subject, subject.straggler);
  }
  track(subject, subject.straggler, FindingKind::kStraggler, span, verdict.stragglers, verdict.peer_activity);
  // A crash loop runs for a moment now and then.
  const bool recovered = subject.stuck && verdict.blocked.empty() &&
                         (verdict.busy() || span.to - subject.stuck->last_seen() > kToleratedGap);
  if (recovered) close(subject, subject.stuck);
  if (!verdict.blocked.empty()) follow_stuck_pods(subject, verdict.blocked);
  track(subject, subject.stuck, FindingKind::kStuck, span, verdict.blocked);
  if (verdict.unrequested.empty() && verdict.activity != Activity::kUnknown) close(subject, subject.unrequested);
  track(subject, subject.unrequested, FindingKind::kUnrequested, span, verdict.unrequested);
  track(subject, subject.empty, FindingKind::kEmptyNode, span, verdict.empty);
}

// Only the same pod throughout is stuck; in a sweep one or another is always starting.
void Finder::follow_stuck_pods(Subject& subject, const SliceRefs& blocked) {
  std::set<std::string> pods;
  for (const Slice* slice : blocked) pods.insert(slice->owner->pod);
  std::erase_if(subject.stuck_pods, [&](const std::string& pod) { return !pods.contains(pod); });
  if (subject.stuck && subject.stuck_pods.empty() && subject.stuck->longest_run() < settings_.after)
    subject.stuck.reset();
  if (!subject.stuck) subject.stuck_pods = std::move(pods);
}

void Finder::track(Subject& subject, EpisodePtr& episode, FindingKind kind, Interval span, const SliceRefs& accused,
                   std::optional<double> peer_activity) {
  if (accused.empty()) return;
  if (episode && episode->so_far().kind != kind) close(subject, episode);
  if (!episode) episode = std::make_unique<Episode>(kind);
  episode->add(span, accused, prices_, peer_activity);
}

void Finder::close(Subject& subject, EpisodePtr& episode, bool ongoing) {
  if (!episode) return;
  const FindingKind kind = episode->so_far().kind;
  const bool bursty = kind == FindingKind::kIdle && subject.turns.bursty();
  const Millis enough = kind == FindingKind::kUnrequested ? kUnrequestedAfter
                        : bursty                          ? settings_.bursty_after
                                                          : settings_.after;
  if (episode->longest_run() >= enough) {
    Finding finding = episode->finish();
    finding.ongoing = ongoing;
    finding.bursty = bursty;
    const bool needs_samples =
        kind == FindingKind::kIdle || kind == FindingKind::kHollow || kind == FindingKind::kStraggler;
    if (!needs_samples || finding.samples >= kFewestSamples * std::ssize(finding.devices))
      findings_.push_back(std::move(finding));
  }
  episode.reset();
}

void Finder::close_all(Subject& subject, bool present_at_end) {
  for (auto* episode : {&subject.waste, &subject.stuck, &subject.straggler, &subject.unrequested, &subject.empty}) {
    close(subject, *episode, present_at_end && *episode && data_.to - (*episode)->last_seen() <= kToleratedGap);
  }
  if (subject.fleeting) subject.turns = {};
}

std::vector<Finding> Finder::finish() {
  for (auto& [id, subject] : subjects_) {
    // Cloud Monitoring stamps each series on its own, so some end minutes before others.
    const Millis slack = subject.fell_silent ? kBucket : kSameScrape;
    close_all(subject, subject.node != nullptr && covered(*subject.node, {subject.last_seen, kEndOfTime}) <= slack);
  }
  // GPUs that are held while nothing requests any mean that requests are not being collected.
  std::erase_if(findings_, [&](const Finding& f) {
    return f.kind == FindingKind::kEmptyNode && f.in_kubernetes && with_holders_.contains(f.place.cluster) &&
           !with_requests_.contains(f.place.cluster);
  });
  for (Finding& finding : findings_) {
    if (finding.owner.known()) finding.team = teams_.team_of(finding.place.cluster, finding.owner, finding.when.to - 1);
    put_in_words(finding, settings_);
  }
  std::ranges::sort(findings_, {}, [](const Finding& f) {
    return std::tuple_cat(std::tuple(-std::llround(f.cost.priced * 1e4), -f.time),
                          std::tie(f.when.from, f.place, f.owner, f.kind, f.devices));
  });
  return std::move(findings_);
}

}  // namespace gputally
