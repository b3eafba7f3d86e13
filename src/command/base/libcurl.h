#pragma once

// libcurl, loaded at its first use. With the libraries that it brings, it would cost every start of
// the command most of a millisecond, and over a megabyte.

#include <curl/curl.h>
#include <dlfcn.h>

#include "command/base/error.h"

namespace wal2json::command {

struct Libcurl {
  static void* load() {
    if (void* loaded = dlopen("libcurl.so.4", RTLD_NOW)) return loaded;
    throw Error(Error::kPermanent, fmt::format("could not load libcurl: {}", dlerror()),
                "Install what Debian calls libcurl4.");
  }

  void* library = load();

// NOLINTBEGIN(bugprone-macro-parentheses): it declares that name
#define FUNCTION(name) \
  decltype(&curl_##name) name = reinterpret_cast<decltype(name)>(dlsym(library, "curl_" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  FUNCTION(easy_cleanup);
  FUNCTION(easy_escape);
  FUNCTION(easy_getinfo);
  FUNCTION(easy_init);
  FUNCTION(easy_perform);
  FUNCTION(easy_reset);
  FUNCTION(easy_setopt);
  FUNCTION(easy_strerror);
  FUNCTION(easy_unescape);
  FUNCTION(free);
  FUNCTION(slist_append);
  FUNCTION(slist_free_all);
  FUNCTION(url);
  FUNCTION(url_cleanup);
  FUNCTION(url_set);
#undef FUNCTION
};

inline const Libcurl& libcurl() {
  static const Libcurl loaded;
  return loaded;
}

}  // namespace wal2json::command
