#include "ledger/accountant.h"

#include <algorithm>
#include <numeric>

#include "ledger/reading_means.h"

namespace gputally {
namespace {

// A node's Place objects, shared between slices for as long as its labels stay the same.
class Places {
 public:
  Places(const Node& node, const LedgerSettings& settings, const GapBridge& before) : node_(node), settings_(settings) {
    if (node.facts->labels.empty() && !before.last().empty()) remembered_ = before.last().begin()->second.place;
  }

  const PlacePtr& of(const std::string& model, Millis at) {
    PlacePtr& place = places_[{latest(node_.facts->labels, at), model}];
    if (place) return place;
    Place made = place_of(node_, model, at, settings_);
    if (remembered_) {
      const std::string own_model = made.model;
      made = *remembered_;
      if (!own_model.empty()) made.model = own_model;
    }
    return place = std::make_shared<Place>(std::move(made));
  }

 private:
  const Node& node_;
  const LedgerSettings& settings_;
  PlacePtr remembered_;  // while nothing shows the node's labels
  std::map<std::pair<const Labels*, std::string>, PlacePtr> places_;
};

// While the cluster says nothing of a pod that an exporter still names, it keeps its controller and its team.
void recall_owners(const Node& node, const GapBridge& before, std::vector<Grant>& grants) {
  for (Grant& grant : grants) {
    const Owner& owner = *grant.owner;
    if (owner.pod.empty() || !owner.kind.empty() || node.cluster_facts->find_pod(owner.ns, owner.pod) != nullptr)
      continue;
    if (OwnerPtr known = before.last_owner(owner.ns, owner.pod)) grant.owner = std::move(known);
  }
}

// A card that has since been seen in another machine was not silent in this one: it was away.
void release_moved_cards(Accountant::Carry& nodes) {
  std::map<std::pair<std::string_view, std::string>, Millis> newest;
  for (const auto& [id, node] : nodes) {
    for (const auto& [card, cards] : node.bridge.last()) {
      Millis& until = newest[{std::get<0>(id), card}];
      if (card.starts_with("GPU-")) until = std::max(until, cards.until);
    }
  }
  for (auto& [id, node] : nodes) {
    node.bridge.forget_if([&, cluster = std::string_view(std::get<0>(id))](const auto& card) {
      return card.second.until < newest[{cluster, card.first}];
    });
  }
}

// Gathers a node's spans into one slice for each owner and device in a bucket, and judges it on its means.
class Bucket {
 public:
  explicit Bucket(const Node& node) : node_(node) {}

  void add(Slice slice, const DeviceView* view = nullptr) {
    const bool measured = view != nullptr && view->measured;
    auto cell = std::ranges::find_if(cells_, [&](const Cell& other) {
      const Slice& known = other.slice;
      return known.kind == slice.kind && known.device == slice.device && other.measured == measured &&
             known.place == slice.place && known.attribution == slice.attribution && known.split == slice.split &&
             known.pods_known == slice.pods_known && (known.owner == slice.owner || *known.owner == *slice.owner);
    });
    const Interval span = slice.when;
    if (cell == cells_.end()) {
      cell = cells_.insert(cell, {std::move(slice), measured});
    } else {
      cell->slice.when = cell->slice.when.spanning(span);
      cell->slice.time += slice.time;
      cell->slice.estimated |= slice.estimated;
      cell->slice.unrequested |= slice.unrequested;
    }
    if (view == nullptr) return;
    cell->means.add(view->reading, static_cast<double>(span.length()));
    cell->device = view->device;
  }

  void close(const Thresholds& thresholds, std::vector<Slice>& out) {
    for (Cell& cell : cells_) {
      Slice& slice = cell.slice;
      slice.reading = cell.means.value();
      slice.state = judge(slice.reading, thresholds);
      if (slice.state == State::kUnobserved) slice.reading.tensor_active.reset();
      if (cell.device != nullptr) add_evidence(*cell.device, slice);
      if (slice.time > 0 || slice.unrequested) out.push_back(std::move(slice));
    }
    cells_.clear();
  }

 private:
  struct Cell {
    Slice slice;
    bool measured = false;
    const Device* device = nullptr;
    ReadingMeans means;
  };

  void add_evidence(const Device& device, Slice& slice) {
    for (const Field field : {Field::kResidency, Field::kGraphics, Field::kSmActive}) {
      const auto steps = steps_in(device.signals[field], slice.when);
      const bool carried_over = !steps.empty() && steps.front().from < slice.when.from;
      slice.samples = std::max(slice.samples, static_cast<int>(steps.size()) - (carried_over ? 1 : 0));
    }
    slice.last_word = !holds_at(device.seen, slice.when.to);
    if (slice.state != State::kHollow) return;
    auto frozen = frozen_.find(&device);
    if (frozen == frozen_.end()) frozen = frozen_.emplace(&device, find_frozen(device)).first;
    slice.frozen = covered(frozen->second, slice.when) > 0;
    if (const Throughput* throughput = node_.cluster_facts->find_throughput(*slice.owner)) {
      slice.throughput = mean_over(throughput->rate, slice.when).value();
      slice.note = throughput->unit;
    }
  }

  const Node& node_;
  std::vector<Cell> cells_;
  std::map<const Device*, Steps> frozen_;
};

// Why a pod does not run; empty if it does. A crash loop is in phase Running, and between its waits.
std::string why_blocked(const Pod& pod, Millis at, bool pending) {
  const Interval bucket{floor_to(at, kBucket), floor_to(at, kBucket) + kBucket};
  for (const auto& [reason, when] : pod.waiting) {
    if (2 * covered(when, bucket) >= kBucket) return reason;
  }
  return pending ? "Pending" : "";
}

bool provably_empty(const Survey& survey, const std::vector<Grant>& grants) {
  const bool all_quiet = std::ranges::all_of(survey.devices, [&](const DeviceView& view) {
    return view.measured && !view.holds_memory && (survey.pods_known || view.owners_known);
  });
  return all_quiet && grants.empty() && survey.running.empty() && survey.pending.empty() && survey.unseen_cards == 0;
}

}  // namespace

void Accountant::account_node(const Node& node, Interval slab, std::vector<Slice>& out) {
  const Signs::key_type id{node.cluster, node.name, node.host};
  Carried& carried = nodes_[id];
  NodeSigns& signs = signs_[id];
  note_devices(node, slab.within(window_), signs);
  if (carried.memory.model.empty() && !node.devices.empty()) carried.memory.model = node.devices.front().model;

  Places places(node, settings_, carried.bridge);
  Bucket bucket(node);
  const std::vector<Millis> edges = span_edges(node, slab);
  for (std::size_t i = 0; i + 1 < edges.size(); ++i) {
    const Interval span{edges[i], edges[i + 1]};
    if (span.from % kBucket == 0) bucket.close(settings_.thresholds, out);
    const Survey found = survey(node, span, settings_.thresholds, carried.memory);
    if (found.cards.empty() && found.unseen_cards == 0) {
      if (!node.facts->listed.empty() && holds_at(node.cluster_facts->alive(), span.from)) carried.bridge.forget();
      continue;
    }
    std::vector<Grant> grants = attribute(found);
    recall_owners(node, carried.bridge, grants);

    const PlacePtr& node_place = places.of(carried.memory.model, span.from);
    GapBridge::State cards;
    for (const Device* card : found.cards) cards[card->card] = {places.of(card->model, span.from), 1};
    if (found.unseen_cards > 0) cards[""] = {node_place, found.unseen_cards};
    const auto cards_of = [&](const Grant& grant) -> GapBridge::Cards& {
      return cards[grant.view == nullptr ? "" : grant.view->device->card];
    };
    const auto device_of = [](const Grant& grant) {
      return grant.view == nullptr ? nullptr : grant.view->device->name;
    };
    for (const Grant& grant : grants) {
      cards_of(grant).shares.push_back({grant.owner, device_of(grant), grant.weight, grant.attribution});
    }

    if (window_.holds(span.from)) {
      const auto slice = [&](SliceKind kind, double weight, const PlacePtr& place, const OwnerPtr& owner) {
        return Slice{kind, span, gpu_time(weight, span.length()), place, owner, found.pods_known};
      };
      const bool empty = provably_empty(found, grants);
      for (const auto& [card, each] : cards) {
        bucket.add(slice(SliceKind::kCapacity, each.count, each.place, nobody()));
        if (empty) bucket.add(slice(SliceKind::kEmpty, each.count, each.place, nobody()));
      }
      for (const Grant& grant : grants) {
        Slice held = slice(SliceKind::kHeld, grant.weight, cards_of(grant).place, grant.owner);
        held.device = device_of(grant);
        held.attribution = grant.attribution;
        held.split = grant.split;
        held.estimated = grant.split != Split::kNone || (grant.view != nullptr && grant.view->guessed_weight);
        held.unrequested = grant.unrequested;
        bucket.add(std::move(held), grant.view);
      }
      for (const auto* demands : {&found.running, &found.pending}) {
        for (const Demand& demand : *demands) {
          Slice requested = slice(SliceKind::kRequested, found.weight_of(demand), node_place, demand.owner);
          if (demands == &found.running) bucket.add(requested);
          requested.kind = SliceKind::kBlocked;
          requested.note = why_blocked(*demand.pod, span.from, demands == &found.pending);
          if (!requested.note.empty()) bucket.add(std::move(requested));
        }
      }
      note_span(found, grants, span, signs);
      signs.cloud = node_place->cloud;
    }

    carried.bridge.advance(std::move(cards), holds_at(node.facts->listed, span.from), span, window_, out);
  }
  bucket.close(settings_.thresholds, out);
  if (observer_) observer_(node, carried.memory);
}

std::vector<Slice> Accountant::account(const Observations& observations, Interval slab, Millis context,
                                       Millis lone_interval) {
  std::vector<Slice> slices;
  for_each_node(observations, {slab.from - context, slab.to + context}, lone_interval, settings_,
                [&](const Node& node) { account_node(node, slab, slices); });
  if (nodes_.size() > 1) release_moved_cards(nodes_);
  std::vector<std::size_t> order(slices.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return slices[i].bucket(); });
  std::vector<Slice> sorted;
  sorted.reserve(slices.size());
  for (const std::size_t i : order) sorted.push_back(std::move(slices[i]));
  return sorted;
}

}  // namespace gputally
