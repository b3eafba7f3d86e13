#include "command/sources/pgoutput/numbering.h"

#include <set>

namespace wal2json::command::pgoutput {
namespace {

// Of a column in a Relation, given that it had been added by then.
enum class Presence : uint8_t { kNever, kMaybe, kAlways };

class Numberer {
 public:
  Numberer(const Relation& relation, const Facts* before, const Facts* after)
      : relation_(relation),
        before_(before),
        after_(after),
        first_width_(before != nullptr ? before->width : 0),
        choices_(relation.columns.size(), {.lowest = INT32_MAX}) {
    for (const Relation::Column& column : relation.columns) names_.insert(column.name);
    has_lost_name_ = before != nullptr && has_lost_name();
  }

  Numbering run() {
    const int last_width = after_ != nullptr ? after_->width : first_width_ + count_new_names();
    bool is_possible = false;
    for (int width = 0; width <= std::max(first_width_, last_width); ++width) {
      if (width > 0) presences_.push_back(presence_of(width));
      if (width >= first_width_) is_possible |= try_width();
    }
    Numbering numbering{.is_certain = is_possible};
    int previous = 0;
    for (size_t place = 0; place < choices_.size(); ++place) {
      Numbering::Choice& choice = choices_[place];
      if (!is_possible) choice = {.lowest = 1, .highest = std::max(first_width_, last_width)};
      previous = choice.likeliest = likeliest(place, previous);
      numbering.is_certain &= choice.lowest == choice.highest;
    }
    numbering.choices = std::move(choices_);
    return numbering;
  }

 private:
  int count_new_names() const {
    return static_cast<int>(std::ranges::count_if(names_, [&](std::string_view name) {
      return before_ == nullptr || before_->column(name) == nullptr;
    }));
  }

  // With nothing known of later, a column is taken to have been dropped only if a name has gone.
  bool has_lost_name() const {
    return std::ranges::any_of(before_->columns, [&](const ColumnFacts& column) {
      return column.is_published && !names_.contains(column.name);
    });
  }

  Presence presence_of(int number) const {
    const ColumnFacts* earlier = before_ != nullptr ? before_->column(number) : nullptr;
    const ColumnFacts* later = after_ != nullptr ? after_->column(number) : nullptr;
    const bool is_new = number > first_width_;
    if (!is_new && earlier == nullptr) return Presence::kNever;
    const bool was_in = is_new || earlier->is_published;
    if (after_ == nullptr) {
      if (!was_in) return Presence::kNever;
      return is_new || !has_lost_name_ ? Presence::kAlways : Presence::kMaybe;
    }
    if (later == nullptr) return was_in ? Presence::kMaybe : Presence::kNever;
    // A list of columns takes in a new one only some time after that was added.
    const bool may_be_late = is_new && before_ != nullptr && has_other_publications();
    if (later->is_published) return was_in && !may_be_late ? Presence::kAlways : Presence::kMaybe;
    return was_in && !is_new ? Presence::kMaybe : Presence::kNever;
  }

  bool has_other_publications() const {
    return before_->published.stamp != after_->published.stamp;
  }

  // Supposes that no later column had been added. Of those that may be there, the first ones give
  // the lowest numbers, and the last ones the highest.
  bool try_width() {
    const auto always = std::ranges::count(presences_, Presence::kAlways);
    const auto maybe = std::ranges::count(presences_, Presence::kMaybe);
    const auto wanted = std::ssize(choices_) - always;
    if (wanted < 0 || wanted > maybe) return false;
    for (const auto first_taken : {decltype(maybe){0}, maybe - wanted}) {
      auto choice = choices_.begin();
      int number = 0;
      std::ptrdiff_t seen = 0;
      for (const Presence presence : presences_) {
        ++number;
        const bool is_taken =
            presence == Presence::kMaybe && seen++ >= first_taken && seen <= first_taken + wanted;
        if (presence != Presence::kAlways && !is_taken) continue;
        choice->lowest = std::min(choice->lowest, number);
        choice->highest = std::max(choice->highest, number);
        ++choice;
      }
    }
    return true;
  }

  int likeliest(size_t place, int previous) const {
    const int lowest = std::max(choices_[place].lowest, previous + 1);
    for (const Facts* table : {before_, after_}) {
      const ColumnFacts* namesake =
          table != nullptr ? table->column(relation_.columns[place].name) : nullptr;
      if (namesake != nullptr && namesake->number >= lowest &&
          namesake->number <= choices_[place].highest) {
        return namesake->number;
      }
    }
    return lowest;
  }

  const Relation& relation_;
  const Facts* before_;
  const Facts* after_;
  const int first_width_;
  std::vector<Numbering::Choice> choices_;
  std::set<std::string_view> names_;
  bool has_lost_name_ = false;
  std::vector<Presence> presences_;  // from column 1 on
};

}  // namespace

Numbering number_columns(const Relation& relation, const Facts* before, const Facts* after) {
  return Numberer(relation, before, after).run();
}

}  // namespace wal2json::command::pgoutput
