#include "alerting/state_codec.h"

#include "store/codec.h"

namespace gputally::alert {
namespace {

// Each layout is written once, for both directions: `io` is a Writer or a Reader.
void layout(auto& io, Is<Money> auto& v) { io(v.priced, v.complete, v.listed); }
void layout(auto& io, Is<Mean> auto& v) { io(v.sum, v.weight); }
void layout(auto& io, Is<Place> auto& v) { code(io, v); }
void layout(auto& io, Is<Owner> auto& v) { code(io, v); }
void layout(auto& io, Is<DeviceName> auto& v) { io(v.uuid, v.slot, v.instance); }
void layout(auto& io, Is<Alert> auto& v) {
  io(v.id, v.signal, v.over, v.urgency, v.traits.items, v.device, v.code, v.nodes, v.contact, v.phase, v.ending);
  io(v.since, v.fired_at, v.breached_at, v.resolved_at, v.shadow, v.inherited, v.faults, v.repeat, v.opt_out,
     v.opt_out_until);
  io(v.value, v.gpus, v.time, v.cost, v.monthly_cost, v.summary, v.evidence, v.advice, v.command);
}
void layout(auto& io, Is<Track> auto& v) {
  io(v.alert, v.run, v.observed, v.clear_run, v.known_at, v.worded_at, v.samples, v.means.fields, v.details);
}
void layout(auto& io, Is<Flaps> auto& v) { io(v.rule, v.count, v.resolved_at); }
void layout(auto& io, Is<HourSums> auto& v) { io(v.hour, v.capacity, v.allocated, v.seen, v.residency, v.sm_active); }
void layout(auto& io, Is<Target> auto& v) {
  io(v.over, v.kind, v.place, v.owner, v.team, v.device, v.code, v.nodes, v.until, v.seen_at);
  io(v.turns.count, v.worked, v.working_power, v.memory, v.hours);
  io(v.listed, v.leaving, v.silent, v.born_at, v.sampled_at, v.cards, v.tracks, v.flaps);
}
void layout(auto& io, Is<Memory> auto& v) { io(v.targets, v.clusters, v.waits); }
void layout(auto& io, Is<Telling::Heard> auto& v) { io(v.channel, v.owner, v.at); }
void layout(auto& io, Is<Telling> auto& v) {
  io(v.heard, v.noticed_at, v.late, v.faults, v.acknowledged_by, v.acknowledged_at, v.note);
}
void layout(auto& io, Is<Tellings> auto& v) { io(v.alerts, v.ended, v.groups, v.digest_at, v.messages); }
void layout(auto& io, Is<Watermarks::Mark> auto& v) { io(v.next, v.sampled_at, v.lag, v.added_at, v.unheard_from); }
void layout(auto& io, Is<Watermarks::Stored> auto& v) { io(v.nodes, v.totals); }
void layout(auto& io, Is<Silence> auto& v) {
  io(v.id, v.match.items, v.when.from, v.when.to, v.reason, v.by, v.by_member);
}

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, std::string>;

class Writer {
 public:
  explicit Writer(std::string& bytes) : out_(bytes, nullptr) {}

  void operator()(const auto&... values) { (put(values), ...); }
  void sparse(const auto&... values) { out_.sparse(values...); }

 private:
  template <class T>
  void put(const T& value) {
    if constexpr (Plain<T>) {
      out_(value);
    } else if constexpr (requires { value.has_value(); }) {
      out_(value.has_value(), value.value_or(0));
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (std::ranges::range<T>) {
      out_(value.size());
      for (const auto& item : value) put(item);
    } else {
      layout(*this, value);
    }
  }

  Encoder out_;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) : in_(bytes, nullptr) {}

  void operator()(auto&... values) { (get(values), ...); }
  void sparse(auto&... values) { in_.sparse(values...); }
  Status check() { return in_.check("the state of the alerts"); }

 private:
  template <class T>
  void get(T& value) {
    if constexpr (Plain<T>) {
      in_(value);
    } else if constexpr (requires { value.has_value(); }) {
      bool known = false;
      in_(known, value.emplace());
      if (!known) value.reset();
    } else if constexpr (requires { value.second; }) {
      (*this)(value.first, value.second);
    } else if constexpr (requires { typename T::mapped_type; }) {
      for (std::size_t count = in_.take_count(); count > 0; --count) {
        std::string key;
        in_(key);
        get(value[key]);
      }
    } else if constexpr (std::ranges::range<T>) {
      const std::size_t count = in_.take_count();
      if constexpr (requires { value.resize(count); }) value.resize(count);
      if (count != value.size()) in_.spoil();
      for (auto& item : value) get(item);
    } else {
      layout(*this, value);
      if constexpr (std::is_same_v<T, Alert>) check_ranges(value);
      if constexpr (std::is_same_v<T, Target>) {
        if (value.over > Over::kCluster) in_.spoil();
      }
    }
  }

  // These index tables.
  void check_ranges(const Alert& alert) {
    if (static_cast<std::size_t>(alert.signal) >= signals().size() || alert.over > Over::kCluster ||
        alert.urgency > Urgency::kCritical || alert.phase > Phase::kResolved || alert.ending > Ending::kRuleChanged) {
      in_.spoil();
    }
  }

  Decoder in_;
};

}  // namespace

template <class T>
std::string encode(const T& value) {
  std::string bytes;
  Writer out(bytes);
  out(value);
  return bytes;
}

template <class T>
Result<T> decode(std::string_view bytes) {
  T value;
  Reader in(bytes);
  in(value);
  GT_TRY(in.check());
  return value;
}

template std::string encode(const Alert&);
template std::string encode(const Silence&);
template std::string encode(const Memory&);
template std::string encode(const Tellings&);
template std::string encode(const Watermarks::Stored&);
template Result<Alert> decode(std::string_view);
template Result<Silence> decode(std::string_view);
template Result<Memory> decode(std::string_view);
template Result<Tellings> decode(std::string_view);
template Result<Watermarks::Stored> decode(std::string_view);

}  // namespace gputally::alert
