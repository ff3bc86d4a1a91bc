#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "base/time.h"
#include "formats/bytes.h"

namespace gputally {

// One series' samples in memory, as they came: each is the change in its interval and the change in its value.
class SampleLog {
 public:
  void add(Millis at, std::int64_t value) {
    if (open_.count == kChunk) close_chunk();
    const Millis interval = at - std::exchange(at_, at);
    put_signed(bytes_, interval - std::exchange(interval_, interval));
    put_signed(bytes_, wrapping_difference(value, std::exchange(value_, value)));
    open_.when = {std::min(open_.when.from, at), std::max(open_.when.to, at + 1)};
    ++open_.count;
  }

  // With the time and value of each that is within `when`.
  void each(Interval when, const auto& visit) const {
    each_chunk(when, [&](const Chunk& chunk) {
      Millis at = 0;
      Millis interval = 0;
      std::int64_t value = 0;
      ByteReader in(std::string_view(bytes_).substr(chunk.offset));
      for (std::uint32_t i = 0; i < chunk.count; ++i) {
        at += interval += in.take_signed();
        value = wrapping_sum(value, in.take_signed());
        if (when.holds(at)) visit(at, value);
      }
    });
  }
  [[nodiscard]] std::size_t most_within(Interval when) const {
    std::size_t count = 0;
    each_chunk(when, [&](const Chunk& chunk) { count += chunk.count; });
    return count;
  }

  // Gives the memory back, which assigning a short string would not.
  void clear() {
    std::string().swap(bytes_);
    *this = {};
  }
  [[gnu::always_inline]] void prefetch_end() const { __builtin_prefetch(bytes_.data() + bytes_.size(), 1); }

  [[nodiscard]] std::size_t bytes() const { return bytes_.size(); }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }

 private:
  // Chunks start afresh, so that an hour of a long backfill is read without all that came before it.
  static constexpr std::uint32_t kChunk = 128;
  struct Chunk {
    Interval when{kEndOfTime, 0};
    std::uint32_t offset = 0;
    std::uint32_t count = 0;
  };

  void close_chunk() {
    closed_.push_back(std::exchange(open_, {.offset = static_cast<std::uint32_t>(bytes_.size())}));
    at_ = interval_ = value_ = 0;
  }
  void each_chunk(Interval when, const auto& visit) const {
    const auto overlaps = [&](const Chunk& chunk) { return chunk.when.from < when.to && when.from < chunk.when.to; };
    for (const Chunk& chunk : closed_) {
      if (overlaps(chunk)) visit(chunk);
    }
    if (overlaps(open_)) visit(open_);
  }

  std::string bytes_;
  Millis at_ = 0;
  Millis interval_ = 0;
  std::int64_t value_ = 0;
  Chunk open_;
  std::vector<Chunk> closed_;
};

}  // namespace gputally
