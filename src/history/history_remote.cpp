// What a History does only where its samples are in an external store.
#include <fmt/core.h>

#include "base/clock.h"
#include "base/figures.h"
#include "history/history.h"

namespace gputally {
namespace {

constexpr std::string_view kPostponedNote = "postponed";

std::string from_to(Interval when) {
  return fmt::format("from {} to {} UTC", format_minute(when.from), format_minute(when.to));
}

// Gives the run of hours for which the store has fewer samples than it once had.
Result<Interval> restore_all(Archive& archive, const SubjectSamples& found, Interval hours, Millis now) {
  Interval lost;
  for (const auto& [subject, samples] : found) {
    for (Millis hour = hours.from; hour < hours.to; hour += kHour) {
      GT_ASSIGN(const Interval absent, archive.staging().absent(subject, {hour, hour + kHour}));
      if (absent.empty()) continue;
      GT_ASSIGN(const bool whole, archive.restore(subject, hour, samples, now));
      if (!whole) lost = lost.spanning(absent);
    }
  }
  return lost;
}

}  // namespace

Status History::fetch(const Reader::Lack& lack, std::unique_lock<std::mutex>& lock) {
  const std::string what = "the samples " + from_to(lack.hours);
  if (!options_.remote) {
    return fail(ErrorKind::kUnavailable, what + " are in an external store, which is not configured",
                "Ask the running server, or give a --config whose 'store' names it.");
  }
  lock.unlock();
  const Result<SubjectSamples> found = read_subjects(*options_.remote, lack.subjects, lack.hours);
  lock.lock();
  // Whatever the store's reason, it is no fault of the caller's request or login.
  if (!found) return fail(ErrorKind::kUnavailable, what + " are in the store: " + found.error().message);
  const Millis now = wall_clock();
  Interval lost;
  GT_TRY(archive_->transaction(now, [&]() -> Status {
    GT_ASSIGN(lost, restore_all(*archive_, *found, lack.hours, now));
    return {};
  }));
  if (lost.empty()) return {};
  return fail(ErrorKind::kNotFound,
              fmt::format("{} no longer has all the samples {}", options_.remote->name(), from_to(lost)),
              "Check that it keeps them as long as storage.samples says.");
}

bool History::fetch_postponed(Millis from, Millis now, std::unique_lock<std::mutex>& lock) {
  Postponed& postponed = bookkeeper_.postponed();
  const Postponed::Item* next = postponed.next(from, now);
  if (next == nullptr) return false;
  const Postponed::Item item = *next;
  postponed.resolve(item, fetch(item.lack, lock), now, bookkeeper_.pending());
  return true;
}

// The journal is about to go, and with it the word that these hours have changed.
Status History::save_postponed(Millis now) {
  DirtyHours hours = archive_->stages() ? bookkeeper_.pending() : DirtyHours();
  bookkeeper_.postponed().mark(hours);
  std::string bytes;
  for (const auto& [hour, subjects] : hours) {
    for (const Subject& subject : subjects) Encoder(bytes, nullptr)(hour, subject);
  }
  return archive_->transaction(now, [&] { return archive_->set_note(kPostponedNote, bytes); });
}

Status History::load_postponed() {
  GT_ASSIGN(const auto stored, archive_->note(kPostponedNote));
  if (!stored) return {};
  Decoder in(*stored, nullptr);
  while (!in.done()) {
    Millis hour = 0;
    Subject subject;
    in(hour, subject);
    if (in.ok()) bookkeeper_.pending()[hour].insert(std::move(subject));
  }
  return in.check("the list of postponed hours");
}

// Accounting again for all of history must not bring it all into the folder at once.
Status History::release_fetched(Millis before, Millis now) {
  const auto lock = wait_for_readers();
  const Postponed& postponed = bookkeeper_.postponed();
  if (postponed.store_down())
    return fail(ErrorKind::kUnavailable, "the thresholds cannot be changed now: " + postponed.reason());
  return archive_->transaction(now, [&]() -> Status {
    for (bool more = true; more;) {
      GT_ASSIGN(more, archive_->staging().trim_confirmed({0, before}, {now, kEndOfTime}));
    }
    return {};
  });
}

Result<bool> History::must_keep(Millis hour, Millis now) {
  GT_ASSIGN(const auto rebuild, archive_->rebuild());
  if ((rebuild && hour >= rebuild->needed_from()) || bookkeeper_.postponed().awaits(hour)) return true;
  if (!archive_->stages() || hour + kHour <= now - options_.keep_samples) return false;
  GT_ASSIGN(const Staging::Totals totals, archive_->staging().totals({hour, hour + kHour}));
  return totals.oldest_unconfirmed.has_value();
}

Status History::change_lazily(Millis now, const std::function<Status(Archive&)>& work) {
  const auto lock = wait_for_readers();
  return archive_->transaction(now, [&] { return work(*archive_); });
}

Status History::stage(Millis now) {
  const std::lock_guard only_one(checkpoint_mutex_);
  return flush_all(now);
}

Status History::account_again(DirtyHours hours, Millis now) {
  {
    const auto lock = wait_for_readers();
    for (auto& [hour, subjects] : hours) bookkeeper_.pending()[hour].merge(subjects);
  }
  GT_TRY(refresh(now));
  ++version_;
  return change(now, [&](Archive&) { return save_postponed(now); });
}

void History::store_answers() {
  const auto lock = wait_for_readers();
  bookkeeper_.postponed().try_again();
}

void History::refuse_writes(Status reason) {
  const std::lock_guard lock(write_mutex_);
  writable_ = std::move(reason);
}

Result<std::vector<std::string>> History::caveats(Interval window) {
  return ask([&](Archive& archive) -> Result<std::vector<std::string>> {
    std::vector<std::string> found;
    GT_ASSIGN(const auto rebuild, archive.rebuild());
    // A default window ends where the ledger does, which is where the rebuild has got to.
    if (rebuild && window.to >= rebuild->at && window.from < rebuild->until) {
      found.push_back(fmt::format("These figures are incomplete: the ledger is being rebuilt from the store ({} done).",
                                  percent(rebuild->share())));
    }
    const Postponed& postponed = bookkeeper_.postponed();
    if (const Interval hours = postponed.within(window); !hours.empty()) {
      found.push_back(fmt::format("Some hours {} stand as they were, without late samples or new thresholds: {}.",
                                  from_to(hours), postponed.reason()));
    }
    return found;
  });
}

}  // namespace gputally
