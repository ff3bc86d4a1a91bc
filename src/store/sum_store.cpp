#include "store/sum_store.h"

#include "ledger/bookings.h"

namespace gputally {
namespace {

constexpr std::array kMeans{&Sums::residency, &Sums::sm_active, &Sums::tensor_active, &Sums::power};

void code_times(auto& io, auto& sums) {
  auto& [a, b, c, d, e] = sums.states;
  io.sparse(sums.pods_known, sums.capacity, sums.requested, a, b, c, d, e, sums.inferred, sums.unattributed,
            sums.estimated);
}

// A mean's weight is a whole number, and as a rule all the time that was observed.
double observed(const Sums& sums) {
  return static_cast<double>(sums.allocated()) - static_cast<double>(sums.in(State::kUnobserved));
}

void put_sums(Encoder& out, const Sums& sums) {
  code_times(out, sums);
  for (const auto mean : kMeans) out.sparse((sums.*mean).sum, (sums.*mean).weight - observed(sums));
}

// `total` is of a period's rows so far. Where they could not be added up, they are damaged.
Sums take_sums(Decoder& in, double& total) {
  constexpr double kMostTime = 9e18;
  Sums sums;
  code_times(in, sums);
  for (const GpuTime time : {sums.capacity, sums.requested, sums.inferred, sums.unattributed, sums.estimated})
    total += std::abs(static_cast<double>(time));
  for (const GpuTime time : sums.states) total += std::abs(static_cast<double>(time));
  if (total > kMostTime) {
    in.spoil();
    return {};
  }
  for (const auto mean : kMeans) {
    in.sparse((sums.*mean).sum, (sums.*mean).weight);
    (sums.*mean).weight += observed(sums);
  }
  return sums;
}

std::string encode(const Ledger& ledger, Words& words) {
  std::string bytes;
  Encoder out(bytes, nullptr);
  std::string name;
  for (const auto& [key, sums] : ledger) {
    name.clear();
    Encoder inner(name, &words);
    code(inner, key.place);
    code(inner, key.owner);
    put_text(bytes, name);
    put_sums(out, sums);
  }
  return bytes;
}

}  // namespace

// Adds up stored rows by their bytes, so that a name is decoded once however many periods it is in.
class SumStore::Gatherer {
 public:
  Gatherer(Detail detail, const std::set<Millis>& breaks) : detail_(detail), breaks_(breaks), bookings_(detail) {}

  [[nodiscard]] Detail detail() const { return detail_; }
  [[nodiscard]] Millis epoch(Millis at) const {
    const auto later = breaks_.upper_bound(at);
    return later == breaks_.begin() ? 0 : *std::prev(later);
  }

  Status add(std::string_view stored, Millis at) {
    auto& rows = stored_[epoch(at)];
    Decoder in(stored, nullptr);
    for (double total = 0; !in.done();) {
      const std::string_view name = in.take_text();
      auto row = rows.find(name);
      if (row == rows.end()) row = rows.emplace(name, Sums()).first;
      row->second += take_sums(in, total);
    }
    return in.check("a sum");
  }

  void add(std::span<const Slice> slices, Millis at) {
    const Millis period = epoch(at);
    for (const Slice& slice : slices) bookings_.add(slice, period);
  }

  Result<Ledger> finish(Words& words) {
    Ledger ledger = bookings_.take();
    for (const auto& [period, rows] : stored_) {
      for (const auto& [name, sums] : rows) {
        LedgerKey key{period};
        Decoder in(name, &words);
        code(in, key.place);
        code(in, key.owner);
        GT_TRY(in.check("a sum"));
        ledger[std::move(key)] += sums;
      }
    }
    return ledger;
  }

 private:
  Detail detail_;
  const std::set<Millis>& breaks_;
  std::map<Millis, boost::unordered_flat_map<std::string, Sums, TextHash, std::equal_to<>>> stored_;
  Bookings bookings_;
};

Interval SumStore::period_of(Grain grain, Millis at) {
  if (grain == Grain::kByMonth) return month_of(at);
  const Millis length = grain == Grain::kByDay ? kDay : kHour;
  return {floor_to(at, length), floor_to(at, length) + length};
}

Status SumStore::invalidate(Millis hour) {
  GT_TRY(db_.run("INSERT OR IGNORE INTO unsummed VALUES (?)", {hour / kHour}));
  for (const Grain grain : {Grain::kByHour, Grain::kByDay, Grain::kByMonth}) {
    GT_TRY(db_.run("DELETE FROM sums WHERE grain = ? AND hour = ?",
                   {static_cast<std::int64_t>(grain), period_of(grain, hour).from / kHour}));
  }
  return {};
}

Status SumStore::gather(Grain coarsest, Interval window, Gatherer& into) {
  for (Millis at = window.from; at < window.to;) {
    GT_ASSIGN(const auto next, hours_.next_hour(at));
    if (!next || *next >= window.to) break;
    const Interval period = period_of(coarsest, *next);
    const Interval part = period.within(window);
    at = period.to;
    bool stored = false;
    if (part == period && into.epoch(period.from) == into.epoch(period.to - 1)) {
      GT_TRY(
          db_.each("SELECT data FROM sums WHERE grain = ? AND hour = ? AND detail = ?",
                   {static_cast<std::int64_t>(coarsest), period.from / kHour, static_cast<std::int64_t>(into.detail())},
                   [&](const SqlRow& row) {
                     stored = true;
                     return into.add(row.bytes(0), period.from);
                   }));
    }
    if (stored) continue;
    if (coarsest == Grain::kByHour) {
      GT_TRY(hours_.read(period.from, part, HourDepth::kSlices,
                         [&](const HourRecord& record) { into.add(record.slices, period.from); }));
    } else {
      GT_TRY(gather(coarsest == Grain::kByMonth ? Grain::kByDay : Grain::kByHour, part, into));
    }
  }
  return {};
}

Result<Ledger> SumStore::read(Interval window, Detail detail, const std::set<Millis>& breaks) {
  Gatherer gatherer(detail, breaks);
  GT_TRY(gather(Grain::kByMonth, window, gatherer));
  return gatherer.finish(words_);
}

Status SumStore::build(Grain grain, Millis start) {
  GT_ASSIGN(const Ledger finest, read(period_of(grain, start), Detail::kWorkloads, {}));
  for (const Detail detail : {Detail::kTeams, Detail::kNodes, Detail::kWorkloads}) {
    Ledger coarser;
    for (const auto& [key, sums] : finest) {
      if (detail != Detail::kWorkloads) coarser[reduced(key, detail)] += sums;
    }
    const std::string data = encode(detail == Detail::kWorkloads ? finest : coarser, words_);
    GT_TRY(words_.check());
    GT_TRY(db_.run("INSERT OR REPLACE INTO sums VALUES (?, ?, ?, ?)",
                   {static_cast<std::int64_t>(grain), start / kHour, static_cast<std::int64_t>(detail), Blob{data}}));
  }
  return {};
}

Result<bool> SumStore::prepare_one(Millis settled) {
  GT_ASSIGN(const auto hour, db_.integer("SELECT min(hour) * ? FROM unsummed", {kHour}));
  if (!hour || *hour + kHour > settled) return false;
  GT_TRY(db_.run("DELETE FROM unsummed WHERE hour = ?", {*hour / kHour}));
  GT_ASSIGN(const auto next, db_.integer("SELECT min(hour) * ? FROM unsummed", {kHour}));
  for (const Grain grain : {Grain::kByHour, Grain::kByDay, Grain::kByMonth}) {
    const Interval period = period_of(grain, *hour);
    if (period.to > settled || (next && *next < period.to)) break;
    GT_TRY(build(grain, period.from));
  }
  return true;
}

Status SumStore::drop_hourly(Millis hour) {
  return db_.run("DELETE FROM sums WHERE grain = 0 AND hour = ?", {hour / kHour});
}

// A day or month that starts earlier goes whole, and is read from what is left of its parts.
Status SumStore::drop_before(Millis at) {
  return db_.run("DELETE FROM sums WHERE grain IN (0, 1, 2) AND hour < ?", {at / kHour});
}

}  // namespace gputally
