#include "relay/rebuilder.h"

#include <numeric>

#include "base/figures.h"
#include "base/log.h"

namespace gputally {
namespace {

// Under the 32 days that Mimir allows a query, and the 40 beyond which VictoriaMetrics ignores its times.
constexpr Millis kWidestLook = 28 * kDay;
// An hour is accounted for once all that can bear on it has been read.
constexpr Millis kContextAfter = 3 * kHour;
constexpr Millis kAccountedAtOnce = 6 * kHour;
constexpr std::size_t kBlocksInATransaction = 48;
constexpr std::size_t kSamplesInAQuery = 400'000;

}  // namespace

Result<bool> Rebuilder::skip_empty(Millis until) {
  for (const auto& [known, length] : {std::pair(&month_until_, kWidestLook), {&day_until_, kDay}}) {
    if (next_ < *known) continue;
    const Millis end = std::min(floor_to(next_, kDay) + length, until);
    GT_ASSIGN(const bool holds, store_.may_hold({next_, end}));
    (holds ? *known : next_) = end;
    return true;
  }
  return false;
}

Status Rebuilder::restore_hour(Millis now) {
  const Interval hour{next_, next_ + kHour};
  std::vector<Shard> all(kShards);
  std::iota(all.begin(), all.end(), 0);
  std::size_t total = 0;
  const auto restore = [&](const SubjectSamples& found) -> Status {
    for (auto next = found.begin(); next != found.end();) {
      GT_TRY(history_.change_lazily(now, [&](Archive& archive) -> Status {
        for (std::size_t done = 0; done < kBlocksInATransaction && next != found.end(); ++done, ++next) {
          const std::size_t count = count_samples(next->second);
          if (count == 0) continue;
          const Result<bool> whole = archive.restore(next->first, hour.from, next->second, now);
          if (!whole) return fail(whole.error());
          total += count;
          for (const Millis touched : {hour.from - kHour, hour.from, hour.to}) touched_[touched].insert(next->first);
        }
        return {};
      }));
    }
    return {};
  };
  for (std::size_t first = 0; first < all.size(); first += width_)
    GT_TRY(read_shards(store_, std::span(all).subspan(first, width_), hour, restore));
  for (width_ = kShards; width_ > 1 && total * width_ / kShards > kSamplesInAQuery;) width_ /= 2;
  if (total > 0 && first_ == 0) first_ = next_;
  next_ = hour.to;
  return {};
}

Status Rebuilder::account(Rebuild& progress, Millis now) {
  const bool done = next_ >= progress.until;
  const Millis ready = done ? kEndOfTime : next_ - kContextAfter;
  if (!done && ready < progress.at + kAccountedAtOnce) return {};
  DirtyHours hours;
  while (!touched_.empty() && touched_.begin()->first < ready) hours.insert(touched_.extract(touched_.begin()));
  if (!hours.empty()) GT_TRY(history_.account_again(std::move(hours), now));
  if (progress.from == 0) progress.from = first_;
  progress.at = ready;
  GT_TRY(history_.change(
      now, [&](Archive& archive) { return archive.set_rebuild(done ? std::nullopt : std::optional(progress)); }));
  if (done && progress.from == 0) {
    log_info("{} holds no history yet.", store_.name());
  } else if (done) {
    log_info("Rebuilt the ledger from {} UTC on.", format_minute(progress.from));
  } else if (const int tenths = static_cast<int>(10 * progress.share());
             tenths > std::exchange(logged_tenths_, tenths)) {
    log_info("Rebuilding the ledger: {} done, up to {} UTC.", percent(progress.share()), format_minute(progress.at));
  }
  return {};
}

Result<bool> Rebuilder::step(Millis now) {
  GT_ASSIGN(auto progress, history_.ask(&Archive::rebuild));
  if (!progress) return false;
  if (next_ == 0) {
    GT_TRY(store_.prepare());
    log_info("Rebuilding the ledger from what {} holds.", store_.name());
    next_ = progress->at;
  }
  if (next_ < progress->until) {
    GT_ASSIGN(const bool looked, skip_empty(progress->until));
    if (!looked) GT_TRY(restore_hour(now));
  }
  GT_TRY(account(*progress, now));
  return true;
}

}  // namespace gputally
