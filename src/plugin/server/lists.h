#pragma once

// The server's linked lists as C++ ranges. Its own macros for them are not valid C++.

#include "plugin/server/server.h"

namespace wal2json {

// The items of a doubly linked list, each of which holds its dlist_node at `kLink`. The list must
// not change while it is walked.
template <typename Item, dlist_node Item::*kLink>
class LinkedItems {
 public:
  struct Iterator {
    dlist_node* node;

    Item& operator*() const {
      const auto* item = reinterpret_cast<const Item*>(node);
      const auto offset =
          reinterpret_cast<const char*>(&(item->*kLink)) - reinterpret_cast<const char*>(item);
      return *reinterpret_cast<Item*>(reinterpret_cast<char*>(node) - offset);
    }
    void operator++() { node = node->next; }
    bool operator==(const Iterator&) const = default;
  };

  explicit LinkedItems(dlist_head& list) : list_(list) {}

  bool empty() const { return dlist_is_empty(&list_); }
  Item& front() const { return *begin(); }
  Item& back() const { return *Iterator{list_.head.prev}; }
  Iterator begin() const { return empty() ? end() : Iterator{list_.head.next}; }
  Iterator end() const { return {&list_.head}; }

 private:
  dlist_head& list_;
};

template <dlist_node ReorderBufferTXN::*kLink = &ReorderBufferTXN::node>
LinkedItems<ReorderBufferTXN, kLink> transactions_in(dlist_head& list) {
  return LinkedItems<ReorderBufferTXN, kLink>(list);
}

}  // namespace wal2json
