#include "command/destinations/postgres/applier.h"

#include "command/destinations/postgres/statements.h"

namespace wal2json::command::postgres {
namespace {

constexpr size_t kRoundSize = size_t{2} << 20;
constexpr size_t kLongestPipeline = 500;

struct Failure {
  size_t command = 0;
  ServerError error;
};

ServerError wrong_count(uint64_t found, uint64_t wanted) {
  return {{Error::kTable, found < wanted ? "there is no such row" : "there are several such rows"},
          ""};
}

// They run in order, but for the copies, which go last.
std::optional<Failure> run_commands(Target& target, const std::vector<const Command*>& commands) {
  std::vector<size_t> places;
  std::vector<const Statement*> statements;
  for (size_t place = 0; place < commands.size(); ++place) {
    if (commands[place]->copy_data) continue;
    places.push_back(place);
    statements.push_back(&commands[place]->statement);
  }
  const Outcomes outcomes = places.empty() ? Outcomes() : target.connection().pipeline(statements);
  if (outcomes.error && is_passing(*outcomes.error)) throw ServerError(*outcomes.error);
  for (size_t index = 0; index < outcomes.rows.size(); ++index) {
    const uint64_t wanted = commands[places[index]]->rows;
    if (outcomes.rows[index] != wanted)
      return Failure{places[index], wrong_count(outcomes.rows[index], wanted)};
  }
  if (outcomes.error) return Failure{places.at(outcomes.rows.size()), *outcomes.error};
  for (size_t place = 0; place < commands.size(); ++place) {
    const auto& [statement, rows, data] = *commands[place];
    if (data && target.connection().copy_in(statement.sql, *data) != rows)
      return Failure{place, wrong_count(0, rows)};
  }
  return std::nullopt;
}

void add_addresses(const std::vector<Command>& commands, std::vector<const Command*>& addresses) {
  for (const Command& command : commands) addresses.push_back(&command);
}

// One table's part of a round.
struct Work {
  explicit Work(RowBatch rows) : batch(std::move(rows)) {
    const std::optional<std::vector<RowBatch::Step>> steps = batch.fold();
    is_folded = steps.has_value();
    if (steps) commands = commands_for_all(batch, *steps);
    if (!batch.mapping().guard.empty()) guards.push_back({{batch.mapping().guard}});
  }

  RowBatch batch;
  bool is_folded = false;
  std::vector<Command> commands;
  std::vector<Command> guards;
};

// The guards run again after the writes, whose locks keep a trigger from being made.
bool try_folded(Target& target, std::span<const Work> tables) {
  std::vector<const Command*> commands;
  std::vector<const Command*> guards;
  for (const Work& work : tables) {
    if (!work.is_folded) return false;
    add_addresses(work.commands, commands);
    add_addresses(work.guards, guards);
  }
  return !target.attempt([&] {
    for (const std::vector<const Command*>* each : {&guards, &commands, &guards}) {
      if (const auto failure = run_commands(target, *each)) throw ServerError(failure->error);
    }
  });
}

ServerError blaming(const RowBatch& batch, const RowBatch::Step& step, ServerError error) {
  const char* action = step.old_row == RowBatch::kNoRow   ? "insert"
                       : step.new_row == RowBatch::kNoRow ? "delete"
                                                          : "update";
  static_cast<Error&>(error) = {Error::kTable,
                                fmt::format("the target rejects the {} of {}: {}", action,
                                            batch.label_of(step), error.what()),
                                error.remedy};
  return error;
}

Rejection apply_in_order(Target& target, const RowBatch& batch) {
  return target.attempt([&] {
    refuse_triggers(target, batch.mapping());
    for (std::span rest = batch.steps(); !rest.empty();) {
      const std::span steps = rest.first(std::min(rest.size(), kLongestPipeline));
      rest = rest.subspan(steps.size());
      std::vector<Command> commands;
      for (const RowBatch::Step& step : steps) commands.push_back(command_for_one(batch, step));
      std::vector<const Command*> addresses;
      add_addresses(commands, addresses);
      if (const auto failure = run_commands(target, addresses))
        throw blaming(batch, steps[failure->command], failure->error);
    }
    refuse_triggers(target, batch.mapping());
  });
}

std::vector<Work> prepare_round(std::map<Oid, RowBatch>&& batches) {
  std::vector<Work> round;
  round.reserve(batches.size());
  for (auto& [oid, batch] : batches) round.emplace_back(std::move(batch));
  return round;
}

std::map<Oid, ServerError> apply_round(Target& target, const std::vector<Work>& round) {
  std::map<Oid, ServerError> rejections;
  if (round.size() > 1 && try_folded(target, round)) return rejections;
  for (const Work& work : round) {
    if (try_folded(target, {&work, 1})) continue;
    if (const Rejection rejection = apply_in_order(target, work.batch))
      rejections.emplace(work.batch.mapping().schema.oid, *rejection);
  }
  return rejections;
}

}  // namespace

void Applier::add(const std::shared_ptr<const Mapping>& mapping, const Change& change) try {
  if (rejections_.contains(mapping->schema.oid)) return;
  change.read_rows(old_row_, new_row_);
  if (change.kind != Change::Kind::kInsert && old_row_.kind == Row::Kind::kNone) {
    throw Error(Error::kTable, "a change of it does not say which row it is about");
  }
  RowBatch& batch = gathered_.try_emplace(mapping->schema.oid, mapping).first->second;
  const size_t before = batch.bytes();
  batch.add(old_row_, new_row_);
  bytes_ += batch.bytes() - before + sizeof(RowBatch::Step);
  if (bytes_ >= kRoundSize) start_round();
} catch (const Error& error) {
  if (error.kind != Error::kTable) throw;
  rejections_.emplace(mapping->schema.oid, ServerError(error, ""));
  gathered_.erase(mapping->schema.oid);
}

// The statements are made while the target is still busy with the last round.
void Applier::start_round() {
  bytes_ = 0;
  std::vector<Work> round = prepare_round(std::exchange(gathered_, {}));
  wait();
  std::vector<Work> sound;
  for (Work& work : round) {
    if (!rejections_.contains(work.batch.mapping().schema.oid)) sound.push_back(std::move(work));
  }
  under_way_ = std::async(std::launch::async, apply_round, std::ref(target_), std::move(sound));
}

void Applier::wait() {
  if (!under_way_.valid()) return;
  rejections_.merge(under_way_.get());
  for (const auto& [oid, rejection] : rejections_) gathered_.erase(oid);
}

void Applier::settle() {
  wait();
  bytes_ = 0;
  rejections_.merge(apply_round(target_, prepare_round(std::exchange(gathered_, {}))));
}

}  // namespace wal2json::command::postgres
