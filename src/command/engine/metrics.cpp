#include "command/engine/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "command/pg/slots.h"

namespace wal2json::command {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

constexpr Milliseconds kPatienceWithServer = 3s;

void add_sample(MetricFamily& family, double value,
                std::vector<prometheus::ClientMetric::Label> labels = {}) {
  prometheus::ClientMetric& sample = family.metric.emplace_back();
  sample.label = std::move(labels);
  sample.counter.value = sample.gauge.value = value;
}

MetricFamily single(const char* name, const char* help, double value) {
  const bool counts = std::string_view(name).ends_with("_total");
  MetricFamily family{name, help, counts ? MetricType::Counter : MetricType::Gauge};
  add_sample(family, value);
  return family;
}

}  // namespace

class Metrics::Server final : public prometheus::Collectable {
 public:
  Server(Metrics& metrics, const MetricsSettings& settings)
      : metrics_(metrics), settings_(settings), exposer_(settings.listen_address, 1) {}

  prometheus::Exposer& exposer() { return exposer_; }

  std::vector<MetricFamily> Collect() const override {
    std::vector<MetricFamily> families{
        single("wal2json_streaming", "Whether the slot is being read.", metrics_.streaming),
        single("wal2json_reconnects_total", "New attempts after an error.", metrics_.reconnects),
        single("wal2json_lag_seconds", "Age of the oldest transaction not yet stored.", lag()),
        single("wal2json_tables_set_aside", "Tables that need a copy and cannot have one.",
               metrics_.tables_set_aside),
        single("wal2json_receiver_failing",
               "Whether the latest call of a URL or a program has failed.",
               metrics_.receiver.is_failing ? 1 : 0),
        single("wal2json_receiver_failures_total", "Calls that have failed.",
               metrics_.receiver.failures),
        single("wal2json_snapshot_tables_left", "Tables and partitions still to be copied.",
               metrics_.snapshot_tables_left),
        single("wal2json_snapshot_rows", "Rows copied in the latest round of snapshots.",
               metrics_.snapshot_rows),
        single("wal2json_snapshot_estimated_rows", "Rows that the server expects in that round.",
               metrics_.snapshot_estimated_rows)};
    add_slot(families);
    add_tables(families);
    return families;
  }

 private:
  double lag() const {
    const Time since = metrics_.behind_since;
    if (since == Time()) return 0;
    return std::max(0.0, std::chrono::duration<double>(Time::clock::now() - since).count());
  }

  // Gives the answer, or nothing if the server gives none. A scrape must not fail with the server.
  template <typename Answer>
  std::optional<Answer> ask(const std::function<Answer(Connection&)>& question) const {
    for (int attempts = connection_ ? 2 : 1; attempts > 0; --attempts) {
      try {
        if (!connection_) connection_ = connect_to_slot(settings_.server, settings_.slot);
        connection_->limit_waits(kPatienceWithServer);
        return question(*connection_);
      } catch (...) {
        connection_.reset();
      }
    }
    return std::nullopt;
  }

  // The stream tells only how far the server has read, and not how far it has still to go.
  void add_slot(std::vector<MetricFamily>& families) const {
    const auto slots =
        ask<std::vector<Slot>>([&](Connection& sql) { return list_slots(sql, settings_.slot); });
    for (const Slot& slot : slots.value_or(std::vector<Slot>())) {
      families.push_back(single("wal2json_lag_bytes", "WAL not yet acknowledged.", slot.lag_bytes));
      families.push_back(single("wal2json_kept_wal_bytes", "WAL that the slot keeps on the server.",
                                slot.kept_bytes));
    }
  }

  // A label must be UTF-8, but formats 1 and 2 give names in the database's encoding. Where the
  // server cannot convert a name, its bytes are shown in hex.
  const std::string& label_for(const std::string& name) const {
    const auto [entry, is_new] = labels_.try_emplace(name, name);
    if (!is_new || settings_.are_names_utf8 || is_ascii(name)) return entry->second;
    const auto converted = ask<std::string>([&](Connection& sql) {
      return sql
          .query(fmt::format("SELECT encode(convert(decode('{}', 'hex'), getdatabaseencoding(), "
                             "'UTF8'), 'hex') AS name",
                             to_hex(name)))
          .text(0, "name");
    });
    if (converted) return entry->second = from_hex(*converted);
    return entry->second = is_utf8(name) ? name : fmt::format("\\x{}", to_hex(name));
  }

  void add_tables(std::vector<MetricFamily>& families) const {
    MetricFamily rows{"wal2json_rows_total", "Rows written, by table.", MetricType::Counter};
    MetricFamily bytes{"wal2json_bytes_total", "Bytes of their records.", MetricType::Counter};
    for (const auto* table : counted_tables()) {
      const auto& [name, counters] = *table;
      const std::vector<prometheus::ClientMetric::Label> labels{{"schema", label_for(name.first)},
                                                                {"table", label_for(name.second)}};
      add_sample(rows, counters.rows, labels);
      add_sample(bytes, counters.bytes, labels);
    }
    families.insert(families.end(), {rows, bytes});
  }

  // The lock is not held while the server is asked for a label. No entry is ever removed.
  std::vector<const Tables::value_type*> counted_tables() const {
    std::vector<const Tables::value_type*> tables;
    const std::lock_guard lock(metrics_.mutex_);
    for (const auto& table : metrics_.tables_) tables.push_back(&table);
    return tables;
  }

  Metrics& metrics_;
  const MetricsSettings settings_;

  // Only the exposer's one thread uses these.
  mutable std::optional<Connection> connection_;
  mutable std::map<std::string, std::string> labels_;

  prometheus::Exposer exposer_;
};

Metrics::Metrics(const MetricsSettings& settings) {
  if (settings.listen_address.empty()) return;
  try {
    server_ = std::make_shared<Server>(*this, settings);
  } catch (const std::exception&) {
    throw Error(Error::kPermanent,
                fmt::format("could not serve metrics at {}", in_quotes(settings.listen_address)),
                "Give a port that is free, on an address of this machine, such as 127.0.0.1:9187.");
  }
  server_->exposer().RegisterCollectable(server_);
}

// This waits for a request in progress, which would otherwise be left to destroy the server.
Metrics::~Metrics() {
  if (server_ != nullptr) server_->exposer().RemoveCollectable(server_);
}

void Metrics::count_row(Table& table, size_t bytes) {
  if (table.counters == nullptr) {
    const std::lock_guard lock(mutex_);
    table.counters = &tables_[{table.name.schema, table.name.table}];
  }
  table.counters->rows.fetch_add(1, std::memory_order_relaxed);
  table.counters->bytes.fetch_add(bytes, std::memory_order_relaxed);
}

}  // namespace wal2json::command
