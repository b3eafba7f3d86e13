#include "plugin/plan/pins.h"

#include "wal2json/text.h"

namespace wal2json {
namespace {

// Only ASCII gets to the consumer and back unchanged, whatever its encoding and the database's are.
void append_pinned_name(StringInfo entry, char separator, std::string_view name) {
  appendStringInfoChar(entry, separator);
  for (const char byte : name) {
    if (is_digit(byte) || byte == '_' || (to_lower(byte) >= 'a' && to_lower(byte) <= 'z')) {
      appendStringInfoChar(entry, byte);
    } else {
      appendStringInfo(entry, "\\x%02x", static_cast<unsigned char>(byte));
    }
  }
}

// A pin and its names are one allocation.
Pin* allocate_pin(MemoryContext context, Pin pin) {
  const std::array names{&pin.name.table.schema, &pin.name.table.table, &pin.name.column};
  size_t size = sizeof(Pin);
  for (const std::string_view* name : names) size += name->size();
  void* memory = MemoryContextAlloc(context, size);
  char* room = static_cast<char*>(memory) + sizeof(Pin);
  for (std::string_view* name : names) {
    *name = {room, name->copy(room, name->size())};
    room += name->size();
  }
  return new (memory) Pin(pin);
}

}  // namespace

const char* Pin::entry() const {
  StringInfo text = makeStringInfo();
  appendStringInfo(text, "%u", table);
  if (column != InvalidAttrNumber) appendStringInfo(text, ".%d", column);
  append_pinned_name(text, ':', name.table.schema);
  append_pinned_name(text, '.', name.table.table);
  if (column != InvalidAttrNumber) append_pinned_name(text, '.', name.column);
  return text->data;
}

Pin& Pins::find_or_add(Oid table, AttrNumber column, const FullName& name) {
  Pin** link = &chain_of(table, column);
  while (*link != nullptr && (*link)->name != name) link = &(*link)->next;
  if (*link == nullptr) *link = allocate_pin(context_, {table, column, name});
  return **link;
}

Pin*& Pins::chain_of(Oid table, AttrNumber column) {
  std::span<Pin*>& chains = tables_.find_or_add(table).chains;
  const auto place = static_cast<size_t>(column);
  if (place >= chains.size()) {
    const size_t count = std::max(place + 1, 2 * chains.size());
    auto* more = static_cast<Pin**>(MemoryContextAllocZero(context_, count * sizeof(void*)));
    std::ranges::copy(chains, more);
    if (!chains.empty()) pfree(static_cast<void*>(chains.data()));
    chains = {more, count};
  }
  return chains[place];
}

const Pin* Pins::of(Oid table, AttrNumber column) const {
  const Entry* entry = tables_.find(table);
  const auto place = static_cast<size_t>(column);
  return entry != nullptr && place < entry->chains.size() ? entry->chains[place] : nullptr;
}

std::span<const Oid> Pins::tables() {
  Vector<Oid> all;
  tables_.for_each([&](const Entry& entry) { all.push_back(entry.key); });
  std::ranges::sort(all.items());
  return all.items();
}

void Pins::forget(Oid table) {
  const Entry* entry = tables_.find(table);
  if (entry == nullptr) return;
  for (Pin* pin : entry->chains) {
    while (pin != nullptr) pfree(std::exchange(pin, pin->next));
  }
  pfree(static_cast<void*>(entry->chains.data()));
  tables_.remove(table);
}

void Pins::forget_all() {
  if (!empty()) tables_.for_each([this](const Entry& entry) { forget(entry.key); });
}

std::span<const TableName> names_of_table(Oid table, const TableName& current, const Pins* pins) {
  const Pin* first = pins != nullptr ? pins->of(table, InvalidAttrNumber) : nullptr;
  size_t count = 1;
  for (const Pin* pin = first; pin != nullptr; pin = pin->next) ++count;
  const auto names = temporary_array<TableName>(count);
  auto next = names.begin();
  *next++ = current;
  for (const Pin* pin = first; pin != nullptr; pin = pin->next) *next++ = pin->name.table;
  return names;
}

}  // namespace wal2json
