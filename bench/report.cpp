#include "report.h"

#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>
#include <sstream>
#include <thread>

#include "support/paths.h"
#include "support/text.h"

namespace wal2json::bench {
namespace {

const auto kStart = std::chrono::steady_clock::now();

void print_row(const Table::Row& row) {
  std::cout << "| " << test::join(row, " | ") << " |\n";
}

std::string processor_name() {
  std::istringstream lines(test::read_file("/proc/cpuinfo"));
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return line.substr(line.find(": ") + 2);
  }
  return "An unnamed processor";
}

}  // namespace

void Series::add(double value) {
  sorted_.insert(std::ranges::upper_bound(sorted_, value), value);
}

double Series::median() const {
  return (sorted_.at((sorted_.size() - 1) / 2) + sorted_.at(sorted_.size() / 2)) / 2;
}

double Series::spread() const {
  return (sorted_.back() - sorted_.front()) / 2 / median();
}

std::string fixed(double value, int decimals) {
  std::ostringstream text;
  text << std::fixed << std::setprecision(decimals) << value;
  return text.str();
}

std::string grouped(double value) {
  std::string digits = fixed(value, 0);
  for (auto end = std::ssize(digits) - 3; end > (value < 0 ? 1 : 0); end -= 3) {
    digits.insert(end, ",");
  }
  return digits;
}

std::string bytes(double value) {
  constexpr double kKilobyte = 1024;
  constexpr double kMegabyte = 1024 * kKilobyte;
  if (value == 0) return "0";
  if (std::abs(value) < kMegabyte) return fixed(value / kKilobyte, 1) + " kB";
  return fixed(value / kMegabyte, 1) + " MB";
}

std::string milliseconds(const Series& seconds) {
  return grouped(seconds.median() * 1000) + " ±" + fixed(seconds.spread() * 100, 0) + '%';
}

std::string times_faster(const Series& seconds, const Series& than) {
  return fixed(than.median() / seconds.median(), 2);
}

Table::Table(std::string caption, Row header) : caption_(std::move(caption)) {
  const Row rule(header.size(), "---");
  add(std::move(header));
  add(rule);
}

void Table::print() const {
  std::cout << '\n' << caption_ << "\n\n";
  for (const Row& row : rows_) print_row(row);
  std::cout.flush();
}

void progress(const std::string& step) {
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - kStart;
  std::cerr << '[' << std::setw(4) << fixed(elapsed.count(), 0) << " s] " << step << '\n';
}

std::string hardware() {
  utsname system{};
  uname(&system);
  const auto memory = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return processor_name() + ", " + std::to_string(std::thread::hardware_concurrency()) +
         " cores, " + fixed(memory / (1 << 30), 0) + " GB, " + system.sysname + ' ' +
         system.machine;
}

}  // namespace wal2json::bench
