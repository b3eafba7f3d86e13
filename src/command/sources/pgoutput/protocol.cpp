#include "command/sources/pgoutput/protocol.h"

namespace wal2json::command::pgoutput {
namespace {

class Bytes {
 public:
  explicit Bytes(std::string_view bytes) : rest_(bytes) {}

  std::string_view take(size_t count) {
    if (count > rest_.size()) [[unlikely]] {
      throw protocol_error("is cut short");
    }
    const std::string_view taken(rest_.data(), count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <typename Number>
  Number number() {
    uint64_t value = 0;
    for (const char byte : take(sizeof(Number))) value = value << 8 | static_cast<uint8_t>(byte);
    return static_cast<Number>(value);
  }

  char letter() { return take(1).front(); }
  std::string_view counted() { return take(number<uint32_t>()); }

  std::string_view name() {
    const std::string_view text = take(rest_.find('\0'));
    take(1);
    return text;
  }

  size_t column_count() {
    const auto count = number<uint16_t>();
    if (count > kMaxColumns) throw protocol_error("has too many columns");
    return count;
  }

 private:
  std::string_view rest_;
};

void read_tuple(Bytes& bytes, Tuple& tuple) {
  tuple.reset(true);
  for (size_t left = bytes.column_count(); left > 0; --left) {
    switch (bytes.letter()) {
      case 't': tuple.add(bytes.counted()); break;
      case 'n': tuple.add_null(); break;
      case 'u': tuple.add_unchanged(); break;
      default: throw protocol_error("has a value that is not text");
    }
  }
}

RowChange read_row(Action action, Bytes& bytes, Tuple& old_row, Tuple& new_row) {
  const RowChange row{action, bytes.number<Oid>()};
  old_row.reset(false);
  new_row.reset(false);
  char part = bytes.letter();
  if (action != Action::kInsert && (part == 'K' || part == 'O')) {
    read_tuple(bytes, old_row);
    if (action == Action::kDelete) return row;
    part = bytes.letter();
  }
  if (part != 'N' || action == Action::kDelete) throw protocol_error("lacks its row");
  read_tuple(bytes, new_row);
  return row;
}

Relation read_relation(Bytes& bytes) {
  Relation relation{bytes.number<Oid>(), std::string(bytes.name()), std::string(bytes.name()),
                    bytes.letter()};
  relation.columns.resize(bytes.column_count());
  for (Relation::Column& column : relation.columns) {
    const bool is_key = (bytes.letter() & 1) != 0;
    column = {std::string(bytes.name()), is_key, bytes.number<Oid>(), bytes.number<int32_t>()};
  }
  return relation;
}

Truncation read_truncation(Bytes& bytes) {
  auto count = bytes.number<uint32_t>();
  const char flags = bytes.letter();
  Truncation truncation{.cascade = (flags & 1) != 0, .restart_identity = (flags & 2) != 0};
  for (; count > 0; --count) truncation.tables.push_back(bytes.number<Oid>());
  return truncation;
}

Begin read_begin(Bytes& bytes) {
  return {bytes.number<Lsn>(), bytes.number<int64_t>(), bytes.number<uint32_t>()};
}

}  // namespace

Error protocol_error(std::string_view problem) {
  return {Error::kPermanent, fmt::format("pgoutput has sent a message that {}", problem)};
}

Message parse_message(std::string_view bytes, Tuple& old_row, Tuple& new_row) {
  Bytes rest(bytes);
  switch (rest.letter()) {
    case 'I': return read_row(Action::kInsert, rest, old_row, new_row);
    case 'U': return read_row(Action::kUpdate, rest, old_row, new_row);
    case 'D': return read_row(Action::kDelete, rest, old_row, new_row);
    case 'B': return read_begin(rest);
    case 'C': rest.take(1 + sizeof(Lsn)); return Commit{rest.number<Lsn>()};
    case 'O': rest.take(sizeof(Lsn)); return Origin{rest.name()};
    case 'R': return read_relation(rest);
    case 'T': return read_truncation(rest);
    case 'M':
      return LogicalMessage{(rest.letter() & 1) != 0, rest.number<Lsn>(), rest.name(),
                            rest.counted()};
    case 'Y': return {};
    default: throw protocol_error("is of no known kind");
  }
}

bool is_commit(std::string_view bytes) {
  return bytes.starts_with('C');
}

bool is_outside_transactions(std::string_view bytes) {
  return bytes.size() > 1 && bytes[0] == 'M' && (bytes[1] & 1) == 0;
}

std::optional<Begin> parse_begin(std::string_view bytes) {
  Bytes rest(bytes);
  return bytes.starts_with('B') && rest.letter() == 'B' ? std::optional(read_begin(rest))
                                                        : std::nullopt;
}

}  // namespace wal2json::command::pgoutput
