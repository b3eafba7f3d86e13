#include "command/engine/copy_tasks.h"

namespace wal2json::command {
namespace {

// An enum's new label changes no value.
std::string shape_of_type(const DataType& type) {  // NOLINT(misc-no-recursion): as deep as the type
  std::string text = type.name + '(';
  if (type.kind != DataType::Kind::kEnum) text += fmt::format("{}", fmt::join(type.labels, ","));
  for (const DataType& part : type.parts) text += shape_of_type(part);
  return text + ')';
}

}  // namespace

uint64_t shape_of(std::string_view json_name, const TableSchema& schema) {
  std::string text = fmt::format("{}{}", json_name, key_of(schema));
  for (const Column& column : schema.columns) {
    text +=
        fmt::format(R"("{}"{}{})", column.json_name, column.position, shape_of_type(column.type));
  }
  return digest(text);
}

uint64_t position_of(std::string_view json_name, const TableSchema& schema) {
  const auto found = std::ranges::find(schema.columns, json_name, &Column::json_name);
  return found != schema.columns.end() ? found->position : 0;
}

Task& CopyTasks::add(CopyTask task) {
  task.id = ++last_id_;
  return tasks_.emplace_back(Task{std::move(task)});
}

Task* CopyTasks::find(uint64_t id) {
  const auto found = std::ranges::find(tasks_, id, &Task::id);
  return found != tasks_.end() && !found->is_over ? &*found : nullptr;
}

Task* CopyTasks::find(Oid table, Oid leaf, const KeyRange* range) {
  const auto found = std::ranges::find_if(tasks_, [&](const Task& task) {
    return !task.is_over && task.sent_as == table && task.leaf == leaf &&
           (range == nullptr || task.range == *range);
  });
  return found != tasks_.end() ? &*found : nullptr;
}

void CopyTasks::for_each(Oid table, const std::function<void(Task&)>& visit) {
  for (Task& task : tasks_) {
    if (!task.is_over && (table == 0 || task.sent_as == table)) visit(task);
  }
}

void CopyTasks::cancel(Task& task) {
  if (std::exchange(task.is_over, true)) return;
  wishes.push_front({task.sent_as, task.leaf});
  if (task.is_writing) tracker_.give_up_torn_pieces(task.sent_as, task.leaf);
}

void CopyTasks::cancel(Oid table, std::optional<Oid> leaf) {
  for_each(table, [&](Task& task) {
    if (task.leaf == leaf.value_or(task.leaf)) cancel(task);
  });
}

void CopyTasks::put_off(Task& task) {
  task.is_over = true;
  wishes.push_back({task.sent_as, task.leaf});
}

std::vector<uint64_t> CopyTasks::sweep() {
  std::vector<uint64_t> ids;
  std::erase_if(tasks_, [&](const Task& task) {
    if (task.is_over) ids.push_back(task.id);
    return task.is_over;
  });
  return ids;
}

}  // namespace wal2json::command
