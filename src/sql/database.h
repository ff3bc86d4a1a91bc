#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "base/result.h"

struct sqlite3;
struct sqlite3_stmt;

namespace gputally {

struct Blob {
  std::string_view bytes;
};
using SqlValue = std::variant<std::int64_t, std::string_view, Blob>;
using SqlValues = std::initializer_list<SqlValue>;

// One row of a result. Its views last until the next row.
class SqlRow {
 public:
  explicit SqlRow(sqlite3_stmt* statement) : statement_(statement) {}

  [[nodiscard]] bool is_null(int column) const;
  [[nodiscard]] std::int64_t integer(int column) const;
  // Text or a blob.
  [[nodiscard]] std::string_view bytes(int column) const;

 private:
  sqlite3_stmt* statement_;
};

// A SQLite file in write-ahead mode. One thread at a time. A full disk is ErrorKind::kUnavailable.
class Database {
 public:
  // `migrations[i]` is the SQL that takes the format from version i to i + 1. A newer format is refused before
  // anything is written. With `sync_commits` each commit is durable; without, only sync() makes them so.
  static Result<Database> open(const std::string& path, std::span<const std::string_view> migrations,
                               bool sync_commits);

  // `sql` must be a literal: statements are prepared once, and found again by its address.
  Status run(const char* sql, SqlValues values = {});
  // `visit` may run other statements, but not this one.
  Status each(const char* sql, SqlValues values, const std::function<Status(const SqlRow&)>& visit);
  // The first column of the first row; none where there is no row or it is null.
  Result<std::optional<std::int64_t>> integer(const char* sql, SqlValues values = {});
  Result<std::optional<std::string>> bytes(const char* sql, SqlValues values = {});

  // Rolled back if `work` fails. Inside another transaction it is part of that one.
  Status transaction(const std::function<Status()>& work);
  Status sync();
  // A consistent copy, as of the last commit, of a file that another thread or process may be writing.
  static Status copy_file(const std::string& source, const std::string& target);
  [[nodiscard]] std::int64_t changes() const;

 private:
  Status script(const std::string& sql);
  Status connect(const std::string& path, int flags);
  [[nodiscard]] Error last_error() const;

  std::string path_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_{nullptr, nullptr};
  std::map<const char*, std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

}  // namespace gputally
