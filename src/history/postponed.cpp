#include "history/postponed.h"

namespace gputally {
namespace {

// A store that has lost samples may get them back from a backup.
constexpr Millis kRetryLost = 15 * kMinute;

void mark_item(const Postponed::Item& item, DirtyHours& into) {
  for (Millis hour = item.hours.from; hour < item.hours.to; hour += kHour)
    into[hour].insert(item.subjects.begin(), item.subjects.end());
}

}  // namespace

void Postponed::add(Item item) {
  Item& kept = items_[key_of(item)];
  item.subjects.merge(kept.subjects);
  kept = std::move(item);
}

const Postponed::Item* Postponed::next(Millis from, Millis now) const {
  if (store_down_) return nullptr;
  for (const auto& [key, item] : items_) {
    if (item.hours.to > from && std::abs(now - item.lost_at) > kRetryLost) return &item;
  }
  return nullptr;
}

void Postponed::resolve(const Item& item, const Status& outcome, Millis now, DirtyHours& pending) {
  const auto kept = items_.find(key_of(item));
  if (kept == items_.end()) return;
  if (outcome) {
    mark_item(kept->second, pending);
    items_.erase(kept);
    return;
  }
  reason_ = outcome.error().message;
  const bool lost = outcome.error().kind == ErrorKind::kNotFound;
  if (lost) kept->second.lost_at = now;
  store_down_ = !lost;
}

bool Postponed::awaits(Millis hour) const {
  return std::ranges::any_of(items_, [hour](const auto& entry) {
    return entry.second.lost_at == 0 && entry.second.lack.hours.spanning(entry.second.hours).holds(hour);
  });
}

void Postponed::forget_before(Millis at) {
  std::erase_if(items_, [at](const auto& entry) { return entry.second.hours.to <= at; });
}

void Postponed::mark(DirtyHours& into) const {
  for (const auto& [key, item] : items_) mark_item(item, into);
}

Interval Postponed::within(Interval window) const {
  Interval hours;
  for (const auto& [key, item] : items_) {
    if (!item.hours.within(window).empty()) hours = hours.spanning(item.hours);
  }
  return hours;
}

}  // namespace gputally
