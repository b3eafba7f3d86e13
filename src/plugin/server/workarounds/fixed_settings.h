#pragma once

// Puts format 3's settings in force while the server's own code prints something.
//
// Fault: there is no cheap and quiet way to change a setting for a moment. SET LOCAL takes longer
// than a short transaction's rows, and on 13 it also puts ParameterStatus messages in the stream.
// So the variables behind the settings are exchanged directly.
// Majors: all.
// Test: test/server/decoding/test_settings.py.
//
// Invariant: the user's settings are back whenever apply_to() is left, by an error too.

#include "plugin/server/server.h"

namespace wal2json {

class FixedSettings {
 public:
  explicit FixedSettings(bool wanted);

  // The zone in which moments are written.
  const pg_tz* time_zone() const { return wanted_ ? fixed_.time_zone : session_timezone; }

  // `work` must not write to the client, since the walsender may reload its configuration there.
  template <typename Work>
  void apply_to(Work work) const {
    if (!wanted_) return work();
    const Values own = exchange(fixed_);
    PG_TRY();
    { work(); }
    PG_FINALLY();
    { exchange(own); }
    PG_END_TRY();
  }

 private:
  struct Values {
    pg_tz* time_zone;
    int date_style;
    int date_order;
    int interval_style;
    int bytea_style;
    int extra_digits;
    bool quote_identifiers;
    bool standard_strings;
    char* monetary_locale;
    char* search_path;
  };

  static Values exchange(const Values& values);

  bool wanted_;
  Values fixed_;
};

}  // namespace wal2json
