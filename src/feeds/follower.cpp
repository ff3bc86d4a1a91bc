#include "feeds/follower.h"

#include "base/clock.h"
#include "base/ticker.h"
#include "feeds/backfill.h"

namespace gputally {
namespace {

// Samples reach a Prometheus some time after they are stamped, and hosted ones later still.
constexpr Millis kOverlap = 5 * kMinute;
constexpr Millis kReconnectEvery = 5 * kMinute;

class Follower : public Feed {
 public:
  Follower(History& history, FeedBoard& board, FollowOptions options)
      : history_(history), board_(board), options_(std::move(options)), source_(options_.source), ticker_([this] {
          return step();
        }) {}
  ~Follower() override { source_.cancel(); }

 private:
  Millis step() {
    const Millis now = wall_clock();
    const Status outcome = copy_some(now);
    board_.report("prometheus", source_.name(), outcome, now);
    const bool behind = copied_.from > wanted_from_ || now - copied_.to >= options_.interval;
    return outcome && behind ? 0 : options_.interval;
  }

  [[nodiscard]] std::string note_name() const {
    return "followed " + source_.name() + " " + source_.matchers() + " " + options_.source.cluster;
  }

  Status resume(Millis now) {
    wanted_from_ = now - std::min(options_.backfill, history_.options().keep_ledger - kDay);
    GT_TRY(source_.connect({wanted_from_, now}));
    connected_at_ = now;
    if (copied_.to > 0) return {};
    log_info("Following {}, from {} back.", source_.name(), format_duration(now - wanted_from_));
    copied_ = {now - kOverlap, now - kOverlap};
    return history_.read([&](Archive& archive, Reader&) -> Status {
      GT_ASSIGN(const auto stored, archive.note(note_name()));
      if (stored) Decoder(*stored, nullptr)(copied_.from, copied_.to);
      return {};
    });
  }

  Status copy_some(Millis now) {
    if (std::abs(now - connected_at_) > kReconnectEvery) GT_TRY(resume(now));
    const bool forward = now - copied_.to >= options_.interval || copied_.from <= wanted_from_;
    const Interval when = forward ? Interval{copied_.to - kOverlap, std::min(now, copied_.to + length_)}
                                  : Interval{std::max(wanted_from_, copied_.from - length_), copied_.from};
    if (when.empty()) return {};
    Observations observations;
    ReadLog log;
    GT_ASSIGN(const std::size_t samples, source_.load(when, observations, log));
    if (forward) tell_of_silence(observations.streams.empty());
    GT_ASSIGN(Tally tally, history_.store(now, observations, forward ? copied_.to : 0));
    for (const std::string& warning : log.warnings)
      warnings_.note(warning, "seen", LogLevel::kWarning, source_.name() + ": " + warning);
    if (tally.refused() > 0)
      warnings_.note("refused", "seen", LogLevel::kWarning, source_.name() + ": " + tally.problem);
    if (when.length() >= length_) length_ = next_length(when.length(), samples);
    copied_ = forward ? Interval{copied_.from, when.to} : Interval{when.from, copied_.to};
    std::string bytes;
    Encoder(bytes, nullptr)(copied_.from, copied_.to);
    return history_.change(now, [&](Archive& archive) { return archive.set_note(note_name(), bytes); });
  }

  void tell_of_silence(bool silent) {
    if (std::exchange(silent_, silent) == silent) return;
    if (silent) {
      log_warning("{} has no recent GPU metrics. Check any --match, and that it scrapes a GPU exporter.",
                  source_.name());
    } else {
      log_info("{} has GPU metrics now.", source_.name());
    }
  }

  History& history_;
  FeedBoard& board_;
  FollowOptions options_;
  PrometheusSource source_;
  ChangeLog warnings_;
  Interval copied_;
  bool silent_ = false;
  Millis wanted_from_ = 0;
  Millis connected_at_ = 0;
  Millis length_ = 15 * kMinute;
  Ticker ticker_;
};

}  // namespace

std::unique_ptr<Feed> start_follower(History& history, FeedBoard& board, FollowOptions options) {
  return std::make_unique<Follower>(history, board, std::move(options));
}

}  // namespace gputally
