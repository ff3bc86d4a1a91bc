#include "sql/database.h"

#include <fmt/core.h>
#include <sqlite3.h>

#include <cstring>

namespace gputally {
namespace {

int bind(sqlite3_stmt* statement, int index, const SqlValue& value) {
  // A null pointer would bind NULL.
  const auto data = [](std::string_view text) { return text.empty() ? "" : text.data(); };
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, index, data(*text), text->size(), SQLITE_STATIC, SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<Blob>(&value)) {
    return sqlite3_bind_blob64(statement, index, data(blob->bytes), blob->bytes.size(), SQLITE_STATIC);
  }
  return sqlite3_bind_int64(statement, index, std::get<std::int64_t>(value));
}

}  // namespace

bool SqlRow::is_null(int column) const { return sqlite3_column_type(statement_, column) == SQLITE_NULL; }
std::int64_t SqlRow::integer(int column) const { return sqlite3_column_int64(statement_, column); }

std::string_view SqlRow::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_, column))};
}

Error Database::last_error() const {
  const int code = sqlite3_errcode(connection_.get());
  const int cause = code == SQLITE_IOERR || code == SQLITE_CANTOPEN ? sqlite3_system_errno(connection_.get()) : 0;
  const bool damaged = code == SQLITE_CORRUPT || code == SQLITE_NOTADB;
  return {code == SQLITE_CONSTRAINT ? ErrorKind::kInvalid : ErrorKind::kUnavailable,
          fmt::format("{}: {}{}{}", path_, sqlite3_errmsg(connection_.get()), cause == 0 ? "" : ": ",
                      cause == 0 ? "" : std::strerror(cause)),
          damaged ? "Restore it from a backup." : ""};
}

Status Database::connect(const std::string& path, int flags) {
  path_ = path;
  sqlite3* raw = nullptr;
  const int code = sqlite3_open_v2(path.c_str(), &raw, flags | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_ = {raw, sqlite3_close_v2};
  if (code != SQLITE_OK) return fail(last_error());
  sqlite3_busy_timeout(raw, 10'000);
  return {};
}

Result<Database> Database::open(const std::string& path, std::span<const std::string_view> migrations,
                                bool sync_commits) {
  Database db;
  GT_TRY(db.connect(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
  GT_ASSIGN(const auto found, db.integer("PRAGMA user_version"));
  if (found > std::ssize(migrations) || found < 0) {
    return invalid(fmt::format("{} has format version {}, and this gputally knows versions up to {}", path, *found,
                               migrations.size()),
                   "Use the newer gputally that wrote it. Nothing was changed.");
  }
  if (found == 0) GT_TRY(db.script("PRAGMA auto_vacuum = INCREMENTAL"));
  GT_TRY(db.script(
      fmt::format("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 16777216; PRAGMA temp_store = MEMORY;"
                  "PRAGMA synchronous = {}",
                  sync_commits ? "FULL" : "NORMAL")));
  for (auto version = static_cast<std::size_t>(found.value_or(0)); version < migrations.size(); ++version) {
    GT_TRY(db.transaction(
        [&] { return db.script(fmt::format("{}; PRAGMA user_version = {}", migrations[version], version + 1)); }));
  }
  return db;
}

Status Database::script(const std::string& sql) {
  return sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK ? Status()
                                                                                              : fail(last_error());
}

Status Database::each(const char* sql, SqlValues values, const std::function<Status(const SqlRow&)>& visit) {
  auto prepared = statements_.find(sql);
  if (prepared == statements_.end()) {
    sqlite3_stmt* raw = nullptr;
    if (sqlite3_prepare_v3(connection_.get(), sql, -1, SQLITE_PREPARE_PERSISTENT, &raw, nullptr) != SQLITE_OK)
      return fail(last_error());
    prepared = statements_.try_emplace(sql, raw, sqlite3_finalize).first;
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement(prepared->second.get(), sqlite3_reset);
  int index = 0;
  for (const SqlValue& value : values) {
    if (bind(statement.get(), ++index, value) != SQLITE_OK) return fail(last_error());
  }
  while (true) {
    const int code = sqlite3_step(statement.get());
    if (code != SQLITE_ROW) return code == SQLITE_DONE ? Status() : fail(last_error());
    if (visit) GT_TRY(visit(SqlRow(statement.get())));
  }
}

Status Database::run(const char* sql, SqlValues values) { return each(sql, values, nullptr); }

Result<std::optional<std::int64_t>> Database::integer(const char* sql, SqlValues values) {
  std::optional<std::int64_t> found;
  GT_TRY(each(sql, values, [&](const SqlRow& row) {
    if (!found && !row.is_null(0)) found = row.integer(0);
    return Status();
  }));
  return found;
}

Result<std::optional<std::string>> Database::bytes(const char* sql, SqlValues values) {
  std::optional<std::string> found;
  GT_TRY(each(sql, values, [&](const SqlRow& row) {
    if (!found && !row.is_null(0)) found = row.bytes(0);
    return Status();
  }));
  return found;
}

Status Database::transaction(const std::function<Status()>& work) {
  if (sqlite3_get_autocommit(connection_.get()) == 0) return work();
  GT_TRY(run("BEGIN"));
  Status outcome = work();
  if (outcome) outcome = run("COMMIT");
  // SQLite has rolled back by itself after some errors.
  if (!outcome && sqlite3_get_autocommit(connection_.get()) == 0) GT_TRY(run("ROLLBACK"));
  return outcome;
}

Status Database::sync() {
  // A reader can hold a checkpoint back, so the log itself is synced.
  sqlite3_file* log = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_JOURNAL_POINTER, static_cast<void*>(&log));
  if (log == nullptr || log->pMethods == nullptr || log->pMethods->xSync(log, SQLITE_SYNC_NORMAL) == SQLITE_OK)
    return {};
  return fail(ErrorKind::kUnavailable, fmt::format("{}: cannot sync to the disk", path_));
}

Status Database::copy_file(const std::string& source, const std::string& target) {
  Database reader;
  GT_TRY(reader.connect(source, SQLITE_OPEN_READONLY));
  return reader.run("VACUUM INTO ?", {target});
}

std::int64_t Database::changes() const { return sqlite3_changes(connection_.get()); }

}  // namespace gputally
