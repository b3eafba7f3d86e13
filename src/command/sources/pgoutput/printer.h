#pragma once

// One of the core's emitters, whose records go to a function, one line at a time.

#include <functional>

#include "command/sources/pgoutput/plan.h"
#include "wal2json/format/cell_picker.h"

namespace wal2json::command::pgoutput {

class Printer final : public core::Sink {
 public:
  using TakeLine = std::function<void(std::string_view)>;

  Printer(const Setup& setup, TakeLine take)
      : setup_(setup),
        take_(std::move(take)),
        line_(setup.takes_any_bytes),
        scratch_(setup.takes_any_bytes),
        emitter_(make_emitter(setup.options, *this, scratch_, arena_)) {}

  Emitter& emitter() { return emitter_; }
  const Buffer& line() const { return line_; }

  // A plan is for one printer.
  std::unique_ptr<const Plan> plan(Outline outline, Plan::Tuples tuples) {
    return std::make_unique<const Plan>(setup_, emitter_, std::move(outline), tuples);
  }

  // Fills in the change's rows as the plugin's RowSelector does. The identity must have been
  // picked. Gives whether anything is left to send.
  bool pick_cells(const Plan& plan, const Tuple& old_row, const Tuple& new_row,
                  core::Change& change) {
    if (change.has_new_row()) picker_->pick_new_row(plan, new_row, change);
    if (change.action == Action::kUpdate && change.identity == Identity::kWholeRow &&
        setup_.traits.lists_changed_columns) {
      picker_->pick_changed(plan, old_row, change, [](Value one, Value other, size_t) {
        return text_of(one) == text_of(other);
      });
    }
    return !picker_->trims() || picker_->trim(plan, change, [&](Value value, size_t place) {
      return plan.size_of(text_of(value), place);
    });
  }

  CellPicker<Plan, Tuple>& picker() { return *picker_; }

  Buffer& open() override {
    line_.clear();
    return line_;
  }

  void close() override {
    take_(line_.view());
    line_.reset();
  }

  void close_and_flush() override { close(); }
  void flush() override {}

 private:
  const Setup& setup_;
  const TakeLine take_;
  HeapArena arena_;
  HeapBuffer line_;
  HeapBuffer scratch_;
  Emitter& emitter_;
  const std::unique_ptr<CellPicker<Plan, Tuple>> picker_ =
      std::make_unique<CellPicker<Plan, Tuple>>(setup_.options);
};

}  // namespace wal2json::command::pgoutput
