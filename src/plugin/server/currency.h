#pragma once

// How many decimals the database's currency has. A money value is stored as a count of the smallest
// unit, and only lc_monetary says where the point goes: 1500 is ¥1,500, or $15.00.

#include "plugin/server/server.h"

namespace wal2json {

class Currency {
 public:
  // One that leaves every value as the server prints it.
  Currency() = default;

  // Call it while the consumer's own settings are in force.
  static Currency of_database();

  // The number of decimals, unless the C locale's two are right. The first call reads the catalog,
  // and its answer holds from then on.
  std::optional<int> unusual_scale();

  // Whether the C locale's text of this type can show a wrong amount. A built-in type that holds no
  // money is answered without reading the catalog.
  bool affects(Oid type) {
    const bool may_hold_money =
        type == CASHOID || type == MONEYARRAYOID || type >= FirstNormalObjectId;
    return may_hold_money && unusual_scale();
  }

 private:
  static constexpr int kUsualScale = 2;

  std::optional<int> scale_ = kUsualScale;  // empty until it is looked up
};

}  // namespace wal2json
