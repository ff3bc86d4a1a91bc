#pragma once

#include <tuple>

#include "history/reader.h"

namespace gputally {

// Hours that have to be accounted for again, and whose samples have to be fetched from an external store first.
// Their ledger stays as it was meanwhile.
class Postponed {
 public:
  struct Item {
    std::set<Subject> subjects;  // not empty
    Interval hours;
    Reader::Lack lack;
    Millis lost_at = 0;  // when the store last turned out to lack some of the samples
  };

  void add(Item item);
  // The oldest that is worth fetching for, of those that reach `from`. Null while the store is taken to be down.
  [[nodiscard]] const Item* next(Millis from, Millis now) const;
  // What fetching for it gave. On success it moves to `pending`.
  void resolve(const Item& item, const Status& outcome, Millis now, DirtyHours& pending);
  [[nodiscard]] bool store_down() const { return store_down_; }
  void try_again() { store_down_ = false; }

  // Whether that hour's samples may yet be needed.
  [[nodiscard]] bool awaits(Millis hour) const;
  void forget_before(Millis at);
  void mark(DirtyHours& into) const;
  // The run of hours that covers those within `window`.
  [[nodiscard]] Interval within(Interval window) const;
  [[nodiscard]] const std::string& reason() const { return reason_; }

 private:
  using Key = std::tuple<Interval, Subject>;
  static Key key_of(const Item& item) { return {item.hours, *item.subjects.begin()}; }

  std::map<Key, Item> items_;
  bool store_down_ = false;
  std::string reason_ = "their samples are being fetched from the store";
};

}  // namespace gputally
