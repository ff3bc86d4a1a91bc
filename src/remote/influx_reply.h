#pragma once

#include "formats/json.h"
#include "model/observations.h"

namespace gputally {

// Reads InfluxQL's chunked reply to SELECT * … GROUP BY *, with times in milliseconds, as it arrives.
class InfluxReply {
 public:
  explicit InfluxReply(Observations& into) : into_(into) {}

  // ErrorKind::kLimit where it holds more than should be in memory at once.
  Status take(std::string_view bytes);
  // Fails unless all of that many statements have been answered in full.
  Status finish(std::size_t statements);

 private:
  Status take_chunk(std::string_view text);
  Status take_series(const Json& series);

  Observations& into_;
  std::string unread_;
  std::size_t answered_ = 0;
  std::size_t samples_ = 0;
};

// The error that a reply, or one of its statements, carries with status 200.
Status check_influx_reply(const Json& reply);

}  // namespace gputally
