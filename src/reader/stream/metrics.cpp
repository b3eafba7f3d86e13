#include "reader/stream/metrics.h"

#include <prometheus/collectable.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include "reader/server/slots.h"

namespace wal2json::reader {
namespace {

using prometheus::MetricFamily;
using prometheus::MetricType;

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
  Server(Metrics& metrics, const Settings& settings)
      : metrics_(metrics), settings_(settings), exposer_(settings.metrics_address, 1) {}

  prometheus::Exposer& exposer() { return exposer_; }

  std::vector<MetricFamily> Collect() const override {
    std::vector<MetricFamily> families{
        single("wal2json_streaming", "Whether the slot is being read.", metrics_.streaming),
        single("wal2json_reconnects_total", "New attempts after a fault.", metrics_.reconnects),
        single("wal2json_lag_seconds", "Age of the oldest transaction not yet stored.", lag()),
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

  // The stream tells only how far the server has read, and not how far it has still to go.
  void add_slot(std::vector<MetricFamily>& families) const try {
    Connection connection = Connection::open(settings_.address);
    if (const auto slot = find_slot(connection, settings_.slot)) {
      families.push_back(
          single("wal2json_lag_bytes", "WAL not yet acknowledged.", slot->lag_bytes));
      families.push_back(single("wal2json_kept_wal_bytes", "WAL that the slot keeps on the server.",
                                slot->kept_bytes));
    }
  } catch (...) {  // NOLINT(bugprone-empty-catch): without the server, these two are left out
  }

  void add_tables(std::vector<MetricFamily>& families) const {
    MetricFamily rows{"wal2json_rows_total", "Rows written, by table.", MetricType::Counter};
    MetricFamily bytes{"wal2json_bytes_total", "Bytes of their records.", MetricType::Counter};
    const std::lock_guard lock(metrics_.mutex_);
    for (const auto& [name, counters] : metrics_.tables_) {
      add_sample(rows, counters.rows, {{"schema", name.first}, {"table", name.second}});
      add_sample(bytes, counters.bytes, {{"schema", name.first}, {"table", name.second}});
    }
    families.insert(families.end(), {rows, bytes});
  }

  Metrics& metrics_;
  const Settings& settings_;
  prometheus::Exposer exposer_;
};

Metrics::Metrics(const Settings& settings) {
  if (settings.metrics_address.empty()) return;
  try {
    server_ = std::make_shared<Server>(*this, settings);
  } catch (const std::exception&) {
    throw Fault(Fault::kLasting,
                concat("could not serve metrics at ", in_quotes(settings.metrics_address)),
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
    table.counters = &tables_[{table.schema, table.name}];
  }
  table.counters->rows.fetch_add(1, std::memory_order_relaxed);
  table.counters->bytes.fetch_add(bytes, std::memory_order_relaxed);
}

}  // namespace wal2json::reader
