#pragma once

// Keeps a setting that anyone may set for their own connection from being set for others.
//
// Fault: the server has no such kind of setting. Once the library is loaded, the owner of a
// database may give any user setting to all its connections, or reset a superuser's value. So for
// the length of ALTER DATABASE and ALTER ROLE the setting counts as a superuser's, as it does
// before loading.
// Majors: all.
// Test: test/server/decoding/test_settings.py.

namespace wal2json {

// Call it once, after the setting is defined.
void guard_against_stored_values(const char* setting);

}  // namespace wal2json
