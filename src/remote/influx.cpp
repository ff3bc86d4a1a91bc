#include "remote/influx.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"
#include "remote/endpoint.h"
#include "remote/influx_reply.h"
#include "remote/line_protocol.h"
#include "remote/schema.h"

namespace gputally {
namespace {

// Under the 1 MiB that proxies allow by default.
constexpr std::size_t kBytesInAWrite = 900'000;
// A policy of its own, so that the retention of nothing else in the database changes.
constexpr std::string_view kPolicy = "gputally";

std::string quoted(std::string_view text, char quote) {
  std::string out(1, quote);
  for (const char c : text)
    out.append(c == quote || c == '\\' ? "\\" : "").append(c == '\n' ? "\\n" : std::string(1, c));
  return out + quote;
}

class Influx : public RemoteStore {
 public:
  explicit Influx(const RemoteOptions& options)
      : options_(options),
        // The oldest hour goes whole, so its first samples are an hour older than the retention.
        hours_(ceil_to(options.retention, kHour) / kHour + 1),
        endpoint_(options, options.version == 2 ? "Token" : "Bearer") {
    std::vector<std::string> tests;
    tests.reserve(options.clusters.size());
    for (const std::string& cluster : options.clusters)
      tests.push_back("cluster = " + quoted(escape_text(cluster), '\''));
    if (!tests.empty()) clusters_ = fmt::format(" AND ({})", join(tests, " OR "));
  }

  [[nodiscard]] std::string name() const override { return options_.name(); }
  void interrupt(bool on) override { endpoint_.interrupt(on); }

  Status prepare() override {
    const std::lock_guard lock(writing_);
    if (options_.version == 1) return prepare_policy();
    if (prepared_) return {};
    const Status outcome = options_.version == 2 ? create_bucket() : create_database();
    // A token that may only read and write is enough where it is there already.
    prepared_ = outcome || outcome.error().kind == ErrorKind::kDenied;
    return prepared_ ? Status() : outcome;
  }

  Result<std::string> write(const Observations& observations) override {
    const std::string url =
        options_.version == 1
            ? "/write?" + form_encode({{"db", options_.database}, {"rp", std::string(kPolicy)}, {"precision", "n"}})
            : "/api/v2/write?" +
                  form_encode({{"bucket", options_.database}, {"org", options_.org}, {"precision", "ns"}});
    std::string refusal;
    const std::lock_guard lock(writing_);
    GT_TRY(lines_.write(observations, kBytesInAWrite, [&](std::string body) -> Status {
      GT_ASSIGN(const HttpResponse response,
                endpoint_.send({options_.url + url, {{"Content-Type", "text/plain; charset=utf-8"}}, std::move(body)}));
      if (response.status / 100 == 2) return {};
      if (!refuses_samples(response)) return endpoint_.unexpected(response);
      refusal = answer_of(response);
      return {};
    }));
    return refusal;
  }

  Status read(std::span<const Shard> shards, Interval when, Observations& into) override {
    const std::string rest = fmt::format(R"( AND "{}" =~ /^({})$/ GROUP BY *)", kShardLabel, shard_pattern(shards));
    InfluxReply reply(into);
    // Without chunks, a server's limit on rows would cut the reply short.
    HttpRequest request = query_request(select(when, rest), {{"chunked", "true"}, {"chunk_size", "2000"}});
    request.on_data = [&](std::string_view bytes) { return named(reply.take(bytes)); };
    GT_ASSIGN(const HttpResponse response, endpoint_.send(std::move(request)));
    return response.status == 200 ? named(reply.finish(2)) : endpoint_.unexpected(response);
  }

  Result<bool> may_hold(Interval when) override {
    const Result<Json> reply = query(select(when, " LIMIT 1"));
    if (!reply) return reply.error().kind == ErrorKind::kLimit ? Result<bool>(true) : fail(reply.error());
    return std::ranges::any_of((*reply)["results"].items(),
                               [](const Json& result) { return !result["series"].items().empty(); });
  }

 private:
  [[nodiscard]] Status named(const Status& outcome) const {
    return outcome ? outcome : fail(outcome.error().within(name()));
  }

  [[nodiscard]] std::string select(Interval when, std::string_view rest) const {
    const std::string where = fmt::format("time >= {}ms AND time < {}ms{}{}", when.from, when.to, clusters_, rest);
    return fmt::format("SELECT * FROM {} WHERE {}; SELECT * FROM {} WHERE {}", kSamplePrefix, where, kFactPrefix,
                       where);
  }

  [[nodiscard]] HttpRequest query_request(const std::string& statement, Headers parameters = {}) const {
    parameters.insert(parameters.end(), {{"db", options_.database}, {"epoch", "ms"}, {"q", statement}});
    if (options_.version == 1) parameters.emplace_back("rp", kPolicy);
    HttpRequest request{options_.url + "/query?" + form_encode(parameters), {{"Accept", "application/json"}}};
    if (statement.starts_with("CREATE") || statement.starts_with("ALTER")) request.body = "";
    return request;
  }

  Result<Json> query(const std::string& statement) {
    GT_ASSIGN(const HttpResponse response, endpoint_.send(query_request(statement)));
    if (response.status != 200) return endpoint_.unexpected(response);
    Json reply = parse_json(response.body).value_or(Json());
    GT_TRY(named(check_influx_reply(reply)));
    return reply;
  }

  void log_created() const {
    log_warning(
        "Created {}, which did not exist. If another was meant, name it, and start with an empty data folder to read "
        "its history.",
        name());
  }

  Status prepare_policy() {
    const std::string database = quoted(options_.database, '"');
    const std::string duration =
        fmt::format("DURATION {}h REPLICATION 1 SHARD DURATION {}", hours_, hours_ < 48 ? "1h" : "1d");
    const Result<Json> policies = query("SHOW RETENTION POLICIES ON " + database);
    if (!policies && !contains(policies.error().message, "database not found")) return fail(policies.error());
    if (!policies) {
      GT_TRY(run(fmt::format("CREATE DATABASE {} WITH {} NAME {}", database, duration, kPolicy)));
      log_created();
      return {};
    }
    for (const Json& result : (*policies)["results"].items()) {
      for (const Json& series : result["series"].items()) {
        for (const Json& row : series["values"].items()) {
          if (row.items().size() < 2 || row.items()[0].text() != kPolicy) continue;
          if (!std::exchange(prepared_, true)) adjust_policy(row.items()[1].text(), database);
          return {};
        }
      }
    }
    return run(fmt::format("CREATE RETENTION POLICY {} ON {} {}", kPolicy, database, duration));
  }

  void adjust_policy(const std::string& current, const std::string& database) {
    const Millis length = parse_duration(current).value_or(0);  // 0 is for ever
    if (length == hours_ * kHour || (!options_.may_shorten && (length == 0 || length > hours_ * kHour))) return;
    const Status outcome = run(fmt::format("ALTER RETENTION POLICY {} ON {} DURATION {}h{}", kPolicy, database, hours_,
                                           hours_ < 48 ? " SHARD DURATION 1h" : " SHARD DURATION 1d"));
    if (outcome) return log_info("The retention of {} is now {}h; it was {}.", name(), hours_, excerpt(current));
    log_warning("The retention of {} stays {}: {}", name(), excerpt(current), outcome.error().message);
  }

  Status run(const std::string& statement) {
    const Result<Json> reply = query(statement);
    return reply ? Status() : fail(reply.error().within(statement));
  }

  Result<Json> get(const std::string& path) {
    GT_ASSIGN(const HttpResponse response, endpoint_.send({options_.url + path}));
    if (response.status != 200 && response.status != 404) return endpoint_.unexpected(response);
    return parse_json(response.body).value_or(Json());
  }

  // `exists` is the status for what is there already.
  Status create(const std::string& path, const Json& body, int exists) {
    GT_ASSIGN(const HttpResponse response,
              endpoint_.send({options_.url + path, {{"Content-Type", "application/json"}}, body.dump()}));
    if (response.status / 100 == 2) log_created();
    // The hosted editions of version 3 have no such route.
    const bool fine = response.status / 100 == 2 || response.status == exists || response.status == 404;
    return fine ? Status() : endpoint_.unexpected(response);
  }

  Status create_bucket() {
    GT_ASSIGN(const Json buckets,
              get("/api/v2/buckets?" + form_encode({{"name", options_.database}, {"org", options_.org}})));
    if (!buckets["buckets"].items().empty()) return {};
    GT_ASSIGN(const Json orgs, get("/api/v2/orgs?org=" + url_encode(options_.org)));
    if (orgs["orgs"].items().empty())
      return invalid(fmt::format("{} shows no such bucket, and no organization '{}'", name(), excerpt(options_.org)));
    const Json rule = Json::object({{"type", "expire"}, {"everySeconds", hours_ * 3600}});
    return create("/api/v2/buckets",
                  Json::object({{"orgID", orgs["orgs"].items()[0]["id"]},
                                {"name", options_.database},
                                {"retentionRules", Json::Array(1, rule)}}),
                  422);
  }

  Status create_database() {
    return create("/api/v3/configure/database",
                  Json::object({{"db", options_.database}, {"retention_period", fmt::format("{}h", hours_)}}), 409);
  }

  const RemoteOptions options_;
  const std::int64_t hours_;  // of retention
  std::string clusters_;      // a condition, with AND before it
  Endpoint endpoint_;
  std::mutex writing_;  // guards the next two
  LineWriter lines_;
  bool prepared_ = false;
};

}  // namespace

std::shared_ptr<RemoteStore> open_influx(const RemoteOptions& options) { return std::make_shared<Influx>(options); }

}  // namespace gputally
