#pragma once

#include "formats/json.h"
#include "formats/metrics_page.h"
#include "relay/relay.h"

// How the external store is doing, for the status and for the metrics.
namespace gputally {

extern const char* const kStoreHealthSchema;
Json store_health_json(const Relay::Health& health);
void add_store_health(MetricsPage& page, const Relay::Health& health);

}  // namespace gputally
