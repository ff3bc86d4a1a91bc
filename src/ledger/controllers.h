#pragma once

#include <algorithm>
#include <string_view>

#include "model/owner.h"

// The rules for following a pod up through its controllers. An object is "Kind/name".
namespace gputally::controllers {

// Longer chains are loops.
inline constexpr int kDeepest = 8;

inline void name_workload(std::string_view object, Owner& owner) {
  owner.kind = object.substr(0, object.find('/'));
  owner.workload = object.substr(std::min(owner.kind.size() + 1, object.size()));
}

// A Deployment copies its annotations to its ReplicaSet, and leaves there those that it loses.
inline bool has_own_notes(std::string_view object, bool has_controller) {
  return !has_controller || !object.starts_with("ReplicaSet/");
}

}  // namespace gputally::controllers
