#include "workload.h"

#include <cmath>
#include <stdexcept>

#include "report.h"
#include "support/paths.h"
#include "support/wait.h"

namespace wal2json::bench {
namespace {

constexpr std::chrono::hours kLongest(1);

Options in_format(int format, Options options) {
  options.push_back({"format-version", std::to_string(format)});
  return options;
}

}  // namespace

Reader ours(int format, Options options) {
  return {"ours, format " + std::to_string(format), kOurs, in_format(format, std::move(options))};
}

Reader debians(int format, Options options) {
  return {"wal2json, format " + std::to_string(format), kDebians,
          in_format(format, std::move(options))};
}

Reader pgoutput(const std::string& publication) {
  return {"pgoutput", "pgoutput", {{"proto_version", "1"}, {"publication_names", publication}}};
}

Reader binary_pgoutput() {
  Reader reader = pgoutput();
  reader.name += ", binary";
  reader.options.push_back({"binary", "true"});
  return reader;
}

Reader test_decoding() {
  return {"test_decoding", "test_decoding", {}};
}

int Bench::rows(int usual) const {
  return static_cast<int>(std::ceil(usual * scale / 1000)) * 1000;
}

// Sizes at which our plugin takes about a tenth of a second. That of toast is as much as wal2json,
// whose time is quadratic there, can bear ten times over.
int Bench::usual_rows(const std::string& workload) const {
  static const std::map<std::string, int> kUsual = {{"narrow", 200'000}, {"oltp", 100'000},
                                                    {"wide", 50'000},    {"text", 50'000},
                                                    {"toast", 3'000},    {"churn", 40'000}};
  const auto usual = kUsual.find(workload);
  if (usual == kUsual.end()) throw std::runtime_error("there is no workload \"" + workload + '"');
  return rows(usual->second);
}

Workload::Workload(Cluster& cluster, std::string name, int rows, const std::string& setup)
    : name_(std::move(name)), rows_(rows), database_(cluster), connection_(database_.connect()) {
  progress(name_ + ": loading " + grouped(rows));
  connection_.set_patience(kLongest);
  connection_.exec(read_file(source_dir() / "bench/workloads.sql"));
  connection_.exec(read_file(source_dir() / "bench/scenarios.sql"));
  connection_.exec("CREATE PUBLICATION everything FOR ALL TABLES");
  connection_.exec(setup);
  // Otherwise each reading might start with the setup's WAL.
  connection_.exec("CHECKPOINT");
  for (const std::string& plugin :
       std::vector<std::string>{kOurs, kDebians, "pgoutput", "test_decoding", "floor"}) {
    slots_.try_emplace(plugin, connection_, plugin);
  }
  write("CALL load_" + name_ + '(' + std::to_string(rows) + ')');
}

void Workload::write(const std::string& sql) {
  connection_.exec(sql);
  end_ = flush_wal(connection_);
}

std::string Workload::peek(const Reader& reader, const std::string& limit) const {
  std::string call = "pg_logical_slot_peek_binary_changes(" +
                     quote_literal(slots_.at(reader.plugin).name()) + ", NULL, " + limit;
  for (const auto& [name, value] : reader.options) {
    call += ", " + quote_literal(name) + ", " + quote_literal(value.value());
  }
  return call + ')';
}

std::string Workload::copy_slot(const Reader& reader) {
  return connection_.value("SELECT slot_name FROM pg_copy_logical_replication_slot($1, 'copy')",
                           {slots_.at(reader.plugin).name()});
}

void Workload::drop_slot(const std::string& slot) {
  wait_until("the walsender to end", [&] {
    return !connection_
                .query(
                    "SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots"
                    " WHERE slot_name = $1 AND NOT active",
                    {slot})
                .empty();
  });
}

Reader Workload::floor(const Reader& like) {
  // The action's letter is at the same place in every record.
  const Row sizes = connection_.query(
      "SELECT round(avg(length(data)) FILTER (WHERE NOT boundary)),"
      "       round(avg(length(data)) FILTER (WHERE boundary)) FROM " +
      peek(like) + ", LATERAL (SELECT chr(get_byte(data, 11)) IN ('B', 'C')) AS kind(boundary)")[0];
  return {"floor", "floor", {{"change-size", sizes[0]}, {"boundary-size", sizes[1]}}};
}

void Workload::require_same_output(const Reader& one, const Reader& other) {
  progress(name_ + ": comparing the bytes of " + one.name + " and " + other.name);
  const auto digest = [this](const Reader& reader) {
    return connection_.value("SELECT md5(string_agg(md5(data), '' ORDER BY ordinality)) FROM " +
                             peek(reader) + " WITH ORDINALITY");
  };
  if (digest(one) != digest(other)) {
    throw std::runtime_error(name_ + ": the output of " + one.name + " differs from " + other.name);
  }
}

std::string prepare(const std::string& workload, int rows) {
  return "CALL prepare_" + workload + '(' + std::to_string(rows) + ')';
}

}  // namespace wal2json::bench
