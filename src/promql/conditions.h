#pragma once

#include "alert/rule.h"
#include "base/result.h"
#include "promql/records.h"

namespace gputally::promql {

// A series for each subject that breaches the rule, or the reason why PromQL cannot say.
Result<Expression> condition(const alert::Rule& rule, Records& records);

}  // namespace gputally::promql
