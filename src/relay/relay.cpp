#include "relay/relay.h"

#include <future>

#include "base/clock.h"
#include "base/figures.h"

namespace gputally {
namespace {

constexpr Millis kRetry = 10 * kSecond;
// Kubernetes kills a pod 30 s after asking it to stop.
constexpr auto kLongestDrain = std::chrono::seconds(20);
constexpr Millis kLongestWaitToShow = 10 * kSecond;
constexpr const char* kKind = "store";
constexpr const char* kForwarding = "forwarding";
constexpr const char* kRebuilding = "rebuild";

}  // namespace

Status bind_store(History& history, const std::string& name, bool chosen, Millis now) {
  GT_ASSIGN(const std::string before, history.ask(&Archive::store_name));
  if (before == name) return {};
  if (!chosen) {
    return invalid(fmt::format("this data folder keeps its samples in {}", before),
                   "Name that store again. With --store embedded the ledger stays, and those samples cannot be read.");
  }
  if (!before.empty())
    log_warning("The samples were kept in {}. Those that have left the data folder are not copied.", before);
  const bool journalled = history.health().memory_bytes > 0;
  return history.change(now, [&](Archive& archive) -> Status {
    GT_ASSIGN(const Interval ledger, archive.hours().extent());
    GT_ASSIGN(const auto oldest, archive.oldest_hour());
    const HistoryOptions& options = history.options();
    if (name.empty()) {
      GT_TRY(archive.set_rebuild(std::nullopt));
    } else if (ledger.empty() && !oldest && !journalled) {
      GT_TRY(archive.set_rebuild(Rebuild{.at = ceil_to(std::max(kDay, now - options.keep_ledger), kHour),
                                         .until = ceil_to(now + options.future, kHour)}));
    }
    return archive.set_store_name(name);
  });
}

Relay::Relay(History& history, FeedBoard& board, RelayOptions options)
    : history_(history),
      board_(board),
      store_(*history.options().remote),
      options_(options),
      forwarder_(history, store_, options),
      rebuilder_(history, store_) {
  forwarding_.emplace([this] { return forward(); });
  rebuilding_.emplace([this] { return rebuild(); });
}

void Relay::interrupt() {
  stopping_ = true;
  store_.interrupt(true);
}

Relay::~Relay() {
  interrupt();
  forwarding_.reset();
  rebuilding_.reset();
  store_.interrupt(false);
  std::future<Status> drained = std::async(std::launch::async, [this] { return drain(); });
  if (drained.wait_for(kLongestDrain) == std::future_status::timeout) store_.interrupt(true);
  if (const Status outcome = drained.get(); !outcome) {
    log_warning("Not all samples have reached the store: {}. The data folder keeps them for the next start.",
                outcome.error().message);
  }
}

Status Relay::drain() {
  const Millis now = wall_clock();
  GT_TRY(history_.stage(now));
  GT_TRY(store_.prepare());
  for (bool more = true; more;) {
    GT_ASSIGN(more, forwarder_.send(kEndOfTime, now));
  }
  // Some stores show a write only seconds later, and the next server may start at once with an empty folder.
  for (const Millis until = steady_clock() + kLongestWaitToShow; steady_clock() < until; sleep_for(200)) {
    GT_ASSIGN(const bool shown, forwarder_.shows_last_sent());
    if (shown) return {};
  }
  return fail(ErrorKind::kUnavailable, store_.name() + " does not show the last ones");
}

Result<Staging::Totals> Relay::totals(Millis now) {
  return history_.ask([&](Archive& archive) -> Result<Staging::Totals> {
    GT_ASSIGN(Staging::Totals found, archive.staging().totals(forwarder_.live_hours(now)));
    found.unconfirmed_bytes += static_cast<std::int64_t>(history_.health().memory_bytes);
    return found;
  });
}

Status Relay::limit_writes(Millis now) {
  limited_at_ = now;
  GT_ASSIGN(const Staging::Totals waiting, totals(now));
  const bool full = std::cmp_greater(waiting.unconfirmed_bytes, options_.buffer);
  history_.refuse_writes(
      !full ? Status()
            : fail(ErrorKind::kUnavailable,
                   fmt::format("the journal is full: {} of samples have not reached {}, and store.buffer is {}",
                               format_bytes(static_cast<double>(waiting.unconfirmed_bytes)), store_.name(),
                               format_bytes(static_cast<double>(options_.buffer))),
                   "Bring the store back, or raise store.buffer. Writes resume by themselves."));
  return {};
}

// A round sends all that had settled when it began, so each series goes out in order.
Result<bool> Relay::work(Millis now) {
  if (!round_) {
    GT_TRY(history_.stage(now));
    GT_TRY(limit_writes(now));
    // So that nothing is trimmed before it has been accounted for.
    GT_TRY(history_.refresh(now));
    GT_TRY(store_.prepare());
    round_ = now;
  }
  if (std::abs(now - limited_at_) > kRetry) GT_TRY(limit_writes(now));
  GT_ASSIGN(bool worked, forwarder_.send(*round_ - options_.settle, now));
  if (worked) return true;
  GT_ASSIGN(worked, forwarder_.confirm(now));
  if (!worked) {
    GT_ASSIGN(worked, forwarder_.trim(now));
  }
  // Reading back a backlog must not hold up the present.
  if (worked && std::abs(now - *round_) > options_.settle) round_.reset();
  if (worked) return true;
  GT_TRY(limit_writes(now));
  // So that a store that cannot be read shows as down before it is needed.
  Observations probe;
  GT_TRY(store_.read(std::array<Shard, 1>{}, {now - kSecond, now}, probe));
  return false;
}

Millis Relay::forward() {
  const Millis now = wall_clock();
  const Result<bool> more = work(now);
  if (stopping_) return kHour;
  // Writes can work while reads do not, so a failure stands until a round has ended, or has gone on for long.
  const bool busy = more.value_or(false);
  if (busy && failed_at_ && std::abs(now - *failed_at_) < 2 * options_.settle) return 0;
  if (more && (!busy || failed_at_)) history_.store_answers();
  failed_at_ = more ? std::nullopt : std::optional(now);
  board_.report(kKind, kForwarding, more ? Status() : fail(more.error()), now);
  if (busy) return 0;
  round_.reset();
  return more ? options_.settle / 2 : std::min(options_.settle / 2, kRetry);
}

Millis Relay::rebuild() {
  const Millis now = wall_clock();
  const Result<bool> more = rebuilder_.step(now);
  if (stopping_) return kHour;
  if (more && !*more) {
    board_.forget(kKind, kRebuilding);
    return kDay;
  }
  board_.report(kKind, kRebuilding, more ? Status() : fail(more.error()), now);
  return more ? 0 : std::min(options_.settle / 2, kRetry);
}

Result<Relay::Health> Relay::health(Millis now) {
  Health health{.name = store_.name(), .buffer = options_.buffer, .counts = forwarder_.counts()};
  FeedBoard::Entries entries = board_.entries();
  for (const char* job : {kRebuilding, kForwarding}) {
    if (const std::string& error = entries[{kKind, job}].error; !error.empty()) health.error = error;
  }
  GT_ASSIGN(health.totals, totals(now));
  GT_ASSIGN(health.rebuild, history_.ask(&Archive::rebuild));
  return health;
}

}  // namespace gputally
