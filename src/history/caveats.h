#pragma once

#include "store/archive.h"

namespace gputally {

// Which hours of the ledger were not yet final at some moment, because of an external store.
struct Caveats {
  std::optional<Rebuild> rebuild;
  std::vector<Interval> postponed;
  std::string reason;  // for those

  // In sentences.
  [[nodiscard]] std::vector<std::string> of(Interval window) const;
};

}  // namespace gputally
