#pragma once

#include <string>
#include <utility>

#include "base/time.h"
#include "formats/bytes.h"

namespace gputally {

// One series' samples in memory, as they came: each is the change in its interval and the change in its value.
class SampleLog {
 public:
  void add(Millis at, std::int64_t value) {
    const Millis interval = at - std::exchange(at_, at);
    put_signed(bytes_, interval - std::exchange(interval_, interval));
    put_signed(bytes_, wrapping_difference(value, std::exchange(value_, value)));
    ++count_;
  }

  // With each time and value.
  void each(const auto& visit) const {
    Millis at = 0;
    Millis interval = 0;
    std::int64_t value = 0;
    for (ByteReader in(bytes_); !in.done();) {
      at += interval += in.take_signed();
      visit(at, value = wrapping_sum(value, in.take_signed()));
    }
  }

  // Gives the memory back, which assigning a short string would not.
  void clear() {
    std::string().swap(bytes_);
    *this = {};
  }
  void prefetch_end() const { __builtin_prefetch(bytes_.data() + bytes_.size(), 1); }

  [[nodiscard]] std::size_t bytes() const { return bytes_.size(); }
  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }

 private:
  std::string bytes_;
  Millis at_ = 0;
  Millis interval_ = 0;
  std::int64_t value_ = 0;
  std::size_t count_ = 0;
};

}  // namespace gputally
