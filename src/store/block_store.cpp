#include "store/block_store.h"

#include <algorithm>
#include <set>

#include "formats/packing.h"
#include "store/codec.h"

namespace gputally {
namespace {

// A column whose times are those of the column before it, as a scrape's are, stores only its values.
class ColumnWriter {
 public:
  ColumnWriter(std::string& out, Millis hour) : out_(out), hour_(hour) {}

  void write(std::span<const Point> points, double steps) {
    const bool same_times = std::ranges::equal(points, before_, {}, &Point::at, &Point::at);
    put_unsigned(out_, same_times ? 0 : points.size());
    numbers_.resize(points.size());
    if (!same_times) {
      std::ranges::transform(points, numbers_.begin(), [&](const Point& point) { return point.at - hour_; });
      pack_integers(numbers_, out_);
    }
    std::ranges::transform(points, numbers_.begin(), [&](const Point& point) { return to_stored(point.value, steps); });
    pack_integers(numbers_, out_);
    before_ = points;
  }

 private:
  std::string& out_;
  Millis hour_;
  std::span<const Point> before_;
  std::vector<std::int64_t> numbers_;
};

class ColumnReader {
 public:
  ColumnReader(ByteReader& in, Millis hour, Interval when) : in_(in), hour_(hour), when_(when) {}

  void read(double steps, Points& into) {
    if (const std::size_t count = in_.take_below(kHour + 1); count > 0) {
      times_.resize(count);
      unpack_integers(in_, times_);
    }
    values_.resize(times_.size());
    unpack_integers(in_, values_);
    const auto first = std::ranges::lower_bound(times_, when_.from - hour_) - times_.begin();
    const auto last = std::ranges::lower_bound(times_, when_.to - hour_) - times_.begin();
    if (into.empty() && last > first) into.reserve(last - first);
    for (auto i = first; i < last; ++i)
      into.push_back({wrapping_sum(hour_, times_[i]), from_stored(values_[i], steps)});
  }

 private:
  ByteReader& in_;
  Millis hour_;
  Interval when_;
  std::vector<std::int64_t> times_;
  std::vector<std::int64_t> values_;
};

// Each stream: a bit for each field that it has, its key, its columns. Then 0, and each fact: 1, its key, its column.
std::string encode_block(const Observations& observations, Millis hour, Words& words) {
  const Interval when{hour, hour + kHour};
  std::string block;
  Encoder out(block, &words);
  ColumnWriter columns(block, hour);
  for (const auto& [key, fields] : observations.streams) {
    std::uint64_t present = 0;
    for (std::size_t i = 0; i < kFieldCount; ++i) present |= points_in(fields.items[i], when).empty() ? 0 : 1ULL << i;
    if (present == 0) continue;
    out(present);
    code(out, key);
    for (std::size_t i = 0; i < kFieldCount; ++i) {
      if ((present >> i & 1U) != 0) columns.write(points_in(fields.items[i], when), steps_per_unit(kFields[i]));
    }
  }
  out(0U);
  for (const auto& [key, points] : observations.facts) {
    if (points_in(points, when).empty()) continue;
    out(1U);
    code(out, key);
    columns.write(points_in(points, when), steps_per_unit(key));
  }
  return block;
}

Status decode_block(std::string_view block, Millis hour, Interval when, Words& words, Observations& into) {
  Decoder in(block, &words);
  ColumnReader columns(in, hour, when);
  while (const std::uint64_t present = in.take_below(1ULL << kFieldCount)) {
    StreamKey key;
    code(in, key);
    PerField<Points>& fields = into.streams[std::move(key)];
    for (std::size_t i = 0; i < kFieldCount; ++i) {
      if ((present >> i & 1U) != 0) columns.read(steps_per_unit(kFields[i]), fields.items[i]);
    }
  }
  while (!in.done() && in.take_below(2) == 1) {
    FactKey key;
    code(in, key);
    const double steps = steps_per_unit(key);
    columns.read(steps, into.facts[std::move(key)]);
  }
  return in.check("a block of samples");
}

}  // namespace

std::vector<Millis> hours_of(std::span<const Points> series) {
  std::vector<Millis> hours;
  for (const Points& points : series) {
    for (std::span<const Point> rest = points; !rest.empty();
         rest = points_in(points, {hours.back() + kHour, kEndOfTime})) {
      hours.push_back(floor_to(rest.front().at, kHour));
    }
  }
  std::ranges::sort(hours);
  hours.erase(std::ranges::unique(hours).begin(), hours.end());
  return hours;
}

Status BlockStore::write(const Subject& subject, const Observations& observations) {
  std::set<Millis> hours;
  const auto note = [&](std::span<const Points> series) {
    std::ranges::copy(hours_of(series), std::inserter(hours, hours.end()));
  };
  for (const auto& [key, fields] : observations.streams) note(fields.items);
  for (const auto& [key, points] : observations.facts) note({&points, 1});

  for (const Millis hour : hours) {
    const Interval when{hour, hour + kHour};
    Observations merged;
    GT_TRY(read(subject, when, merged));
    const bool fresh = merged.streams.empty() && merged.facts.empty();
    if (!fresh) {
      merged.append(observations, when);
      merged.settle();
    }
    const std::string block = encode_block(fresh ? observations : merged, hour, words_);
    const std::int64_t id = words_.id_of(subject);
    GT_TRY(words_.check());
    GT_TRY(db_.run("INSERT INTO blocks VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET data = ?3",
                   {hour / kHour, id, Blob{block}}));
  }
  return {};
}

Status BlockStore::read(const Subject& subject, Interval when, Observations& into) {
  const auto id = words_.find(subject);
  for (Millis hour = floor_to(when.from, kHour); id && hour < when.to; hour += kHour) {
    GT_TRY(db_.each("SELECT data FROM blocks WHERE hour = ? AND subject = ?", {hour / kHour, *id},
                    [&](const SqlRow& row) { return decode_block(row.bytes(0), hour, when, words_, into); }));
  }
  return words_.check();
}

Result<std::optional<Millis>> BlockStore::next_hour(Millis from) {
  return db_.integer("SELECT min(hour) * ? FROM blocks WHERE hour >= ?", {kHour, from / kHour});
}

Result<std::vector<Subject>> BlockStore::subjects(Millis hour) {
  std::vector<Subject> found;
  GT_TRY(db_.each("SELECT subject FROM blocks WHERE hour = ?", {hour / kHour}, [&](const SqlRow& row) {
    found.push_back(words_.text_of(row.integer(0)));
    return words_.check();
  }));
  return found;
}

Result<std::int64_t> BlockStore::bytes(const Subject& subject, Millis hour) {
  GT_ASSIGN(const auto length, db_.integer("SELECT length(data) FROM blocks WHERE hour = ? AND subject = ?",
                                           {hour / kHour, words_.find(subject).value_or(0)}));
  return length.value_or(0);
}

Status BlockStore::drop(const Subject& subject, Millis hour) {
  return db_.run("DELETE FROM blocks WHERE hour = ? AND subject = ?", {hour / kHour, words_.find(subject).value_or(0)});
}

Status BlockStore::drop_hour(Millis hour) { return db_.run("DELETE FROM blocks WHERE hour = ?", {hour / kHour}); }

}  // namespace gputally
