#include "measure.h"

#include <sys/mman.h>

#include <algorithm>
#include <ctime>
#include <numeric>
#include <random>
#include <system_error>

#include "support/memory.h"
#include "support/paths.h"
#include "support/process.h"

namespace wal2json::bench {
namespace {

// Exact while the process is asleep, as a backend is between statements.
double cpu_seconds(pid_t process) {
  clockid_t clock{};
  if (const int error = clock_getcpuclockid(process, &clock)) {
    throw std::system_error(error, std::generic_category(), "no CPU clock for the backend");
  }
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

// A virtual machine gives idle memory back to its host, and the first to use it again pays several
// times the usual cost of a page. That would be whichever plugin writes more than the one before.
void warm_free_memory() {
  constexpr size_t kMoreThanAUsualResult = size_t{400} << 20;
  munmap(mmap(nullptr, kMoreThanAUsualResult, PROT_READ | PROT_WRITE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0),
         kMoreThanAUsualResult);
}

void peek_once(Workload& workload, Result& result) {
  const std::string total = "SELECT coalesce(sum(length(data)), 0) FROM ";
  Connection backend = workload.database().connect();
  backend.set_patience(std::chrono::hours(1));
  backend.exec(total + workload.peek(result.reader, "1"));  // loads the library
  warm_free_memory();
  const double start = cpu_seconds(backend.backend_pid());
  result.output_bytes = std::stod(backend.value(total + workload.peek(result.reader)));
  result.seconds.add(cpu_seconds(backend.backend_pid()) - start);
}

void receive_once(Workload& workload, Result& result) {
  const std::string slot = workload.copy_slot(result.reader);
  Command command = {server_program("pg_recvlogical"),
                     "--dbname=" + workload.database().conninfo(),
                     "--slot=" + slot,
                     "--start",
                     "--no-loop",
                     "--endpos=" + workload.end().text(),
                     "--file=/dev/null"};
  for (const auto& [name, value] : result.reader.options) {
    command.push_back("--option=" + name + '=' + value.value());
  }
  const auto start = Clock::now();
  run(command);
  result.seconds.add(std::chrono::duration<double>(Clock::now() - start).count());
  workload.drop_slot(slot);
}

Results take_turns(Workload& workload, const Readers& readers, int repeats,
                   void (*measure)(Workload&, Result&)) {
  Results results;
  for (const Reader& reader : readers) results.push_back({reader});
  std::vector<size_t> turns(results.size());
  std::iota(turns.begin(), turns.end(), 0);
  std::mt19937 random(std::random_device{}());
  for (int round = 1; round <= repeats; ++round) {
    progress(workload.name() + ": round " + grouped(round) + " of " + grouped(repeats));
    std::ranges::shuffle(turns, random);  // so that none always follows the same other
    for (const size_t turn : turns) measure(workload, results[turn]);
  }
  return results;
}

bool ends_transaction(std::string_view batch) {
  const std::string_view last = batch.substr(batch.rfind('\n') + 1);
  return last.starts_with(R"({"action":"C")") || last.starts_with(R"({"action":"stream_commit")");
}

}  // namespace

std::string Result::nanoseconds_for_each(int rows) const {
  return grouped(seconds.median() * 1e9 / rows);
}

Results time_sql(Workload& workload, const Readers& readers, int repeats) {
  return take_turns(workload, readers, repeats, peek_once);
}

Results time_pg_recvlogical(Workload& workload, const Readers& readers, int repeats) {
  return take_turns(workload, readers, repeats, receive_once);
}

Stream::Stream(Workload& workload, const Reader& reader)
    : workload_(workload),
      slot_(workload.copy_slot(reader)),
      client_(workload.database().conninfo()) {
  client_.start(slot_, reader.options);
}

// The server says how far it has come whenever it runs out of WAL that was not acknowledged.
void Stream::catch_up() {
  while (true) {
    const std::optional<Event> event = client_.next();
    if (!event) throw Timeout("the walsender");
    if (const auto* keepalive = std::get_if<Keepalive>(&*event)) {
      if (keepalive->wal_end >= workload_.end()) return;
      client_.acknowledge({});
    }
  }
}

void Stream::read_to_commit() {
  while (!ends_transaction(client_.next_message().data)) continue;
}

void Stream::close() {
  client_.stop();
  workload_.drop_slot(slot_);
}

Memory measure_memory(const Cluster& cluster, Workload& workload, const Reader& reader) {
  Stream stream(workload, reader);
  stream.catch_up();
  const Memory memory{
      static_cast<double>(peak_resident_memory(stream.walsender())),
      reader.plugin == kOurs ? static_cast<double>(plugin_memory(cluster, stream.walsender())) : 0};
  stream.close();
  return memory;
}

}  // namespace wal2json::bench
