#pragma once

#include <string>
#include <vector>

namespace wal2json::bench {

// Repeated measurements of one quantity.
class Series {
 public:
  void add(double value);
  double median() const;
  // Half the range, as a share of the median.
  double spread() const;

 private:
  std::vector<double> sorted_;
};

std::string fixed(double value, int decimals);
std::string grouped(double value);  // as in 12,345
std::string bytes(double value);
std::string milliseconds(const Series& seconds);
std::string times_faster(const Series& seconds, const Series& than);

// A Markdown table under a caption.
class Table {
 public:
  using Row = std::vector<std::string>;

  Table(std::string caption, Row header);
  void add(Row row) { rows_.push_back(std::move(row)); }
  void print() const;

 private:
  std::string caption_;
  std::vector<Row> rows_;
};

// Goes to standard error, which leaves standard output to the tables.
void progress(const std::string& step);

std::string hardware();

}  // namespace wal2json::bench
