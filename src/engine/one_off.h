#pragma once

#include <functional>

#include "engine/auditor.h"
#include "engine/window.h"
#include "kubernetes/snapshot.h"
#include "sources/files.h"
#include "sources/prometheus.h"

// The pipeline run once, with no store.
namespace gputally {

// With the share that is done.
using Progress = std::function<void(double)>;

// From the first sample or fact to the end of the last.
Interval span_of(Observations& observations);

Result<Audit> audit_observations(Observations observations, const AskedWindow& window, GroupBy by, const Config& config,
                                 Millis now, ClusterSnapshot* cluster = nullptr);
Result<Audit> audit_prometheus(PrometheusOptions options, const AskedWindow& window, GroupBy by, const Config& config,
                               Millis now, const Progress& progress, ClusterSnapshot* cluster = nullptr);

}  // namespace gputally
