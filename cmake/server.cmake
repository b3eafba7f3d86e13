# Finds the server that PG_CONFIG names. Gives the target server_headers, and the folders
# server_pkglibdir and server_sharedir.

if(NOT PG_CONFIG AND DEFINED ENV{PG_CONFIG})
  set(PG_CONFIG $ENV{PG_CONFIG} CACHE FILEPATH "pg_config of the server to build for" FORCE)
endif()
find_program(PG_CONFIG pg_config DOC "pg_config of the server to build for")

foreach(setting includedir includedir-server pkglibdir sharedir version)
  execute_process(COMMAND ${PG_CONFIG} --${setting}
                  OUTPUT_VARIABLE server_${setting} OUTPUT_STRIP_TRAILING_WHITESPACE)
endforeach()
if(NOT EXISTS "${server_includedir-server}/postgres.h")
  message(FATAL_ERROR "\"${PG_CONFIG}\" leads to no postgres.h: install the server's development "
                      "package, or set PG_CONFIG")
endif()

# src/plugin/server/versions.h refuses these too, but the compiler may bury that among other errors.
string(REGEX MATCH "[0-9]+" server_major "${server_version}")
if(server_major LESS 13 OR server_major GREATER 18)
  message(FATAL_ERROR "wal2json supports PostgreSQL 13 to 18, not ${server_major}: "
                      "set PG_CONFIG to the pg_config of one of those")
endif()

# A server built on an old glibc asks for this header, which locale.h has since absorbed.
file(CONFIGURE OUTPUT fallback/xlocale.h CONTENT "")

add_library(server_headers INTERFACE)
target_include_directories(server_headers SYSTEM INTERFACE ${server_includedir-server})
target_compile_options(server_headers INTERFACE
                       -idirafter${server_includedir} -idirafter${PROJECT_BINARY_DIR}/fallback)
