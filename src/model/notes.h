#pragma once

#include <array>
#include <string_view>
#include "base/text.h"

// The annotations, labels and taints that profiles show, whichever source they come from.
namespace gputally {

// Spelled as kube-state-metrics spells them.
inline constexpr auto kProfileAnnotations = std::to_array<std::string_view>(
    {"gputally_io_owner", "gputally_io_opt_out", "gputally_io_opt_out_until", "gputally_io_opt_out_rules",
     "gputally_io_checkpoint_interval", "gputally_io_class"});
inline constexpr std::string_view kQueueNameLabel = "kueue_x_k8s_io_queue_name";
inline constexpr std::string_view kKueuePriorityLabel = "kueue_x_k8s_io_priority_class";
inline constexpr std::array kProfileLabels{kQueueNameLabel, kKueuePriorityLabel};
// Under which a fact holds the PriorityClass in a pod's spec.
inline constexpr std::string_view kPodPriorityLabel = "priority_class";

// An annotation can be of any length.
inline std::string_view note_text(std::string_view text) { return utf8_prefix(text, 500); }

// Taints of a node whose end is decided. A mere candidate for scale-down, or advice to rebalance, may stay.
inline constexpr auto kLeavingTaints = std::to_array<std::string_view>(
    {"cloud.google.com/impending-node-termination", "ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted",
     "karpenter.sh/disruption", "aws-node-termination-handler/spot-itn",
     "aws-node-termination-handler/asg-lifecycle-termination", "aws-node-termination-handler/scheduled-maintenance"});
inline constexpr std::string_view kDeletedNode = "deleted";

}  // namespace gputally
