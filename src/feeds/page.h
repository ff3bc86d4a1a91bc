#pragma once

#include <string>

#include "history/history.h"

namespace gputally {

// Stores a page of metrics text, read at `at`. `labels` are added where a series lacks them; `node` always.
Status store_page(History& history, std::string text, const std::string& cluster, const Labels& labels, Millis at);

}  // namespace gputally
