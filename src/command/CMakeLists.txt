# The wal2json command. It needs no server, so one build serves every major version.

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
                  CLI11 fmt libcrypto libcurl libpq libxxhash libzstd nlohmann_json prometheus-cpp-core
                  prometheus-cpp-pull rdkafka simdjson sqlite3 tomlplusplus)

# All but main(), so that the unit tests and the fuzzers can link it too. The command reads options
# with the plugin's own parsers, and writes pgoutput's rows with its formats.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/app/main.cpp$|/destinations/delta/")
file(GLOB_RECURSE core_parts CONFIGURE_DEPENDS ../core/*.cpp)
add_library(command_parts STATIC ${sources} ${core_parts})
compile_by_folder(command_parts)
target_include_directories(command_parts PUBLIC .. ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(command_parts PUBLIC WAL2JSON_VERSION="${PROJECT_VERSION}")
target_compile_options(command_parts PRIVATE -O2)
# GCC 12 sees impossible lengths inside its own std::string when a literal is assigned to one.
target_compile_options(command_parts PUBLIC
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow>")
target_link_libraries(command_parts PUBLIC PkgConfig::libraries Threads::Threads)
target_link_options(command_parts PUBLIC LINKER:--as-needed)
target_precompile_headers(command_parts PRIVATE
    <algorithm> <any> <atomic> <chrono> <condition_variable> <fmt/format.h> <functional> <map>
    <memory> <mutex> <optional> <set> <span> <string> <thread> <variant> <vector>)
# These run once, and optimizing CLI11 fully takes longer than compiling all the rest.
set_source_files_properties(app/config.cpp app/status.cpp app/verify.cpp
                            PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)
set_source_files_properties(app/command_line.cpp
                            PROPERTIES COMPILE_OPTIONS -Og SKIP_PRECOMPILE_HEADERS ON)

add_executable(wal2json_command app/main.cpp)
set_target_properties(wal2json_command PROPERTIES
                      OUTPUT_NAME wal2json RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# The linker keeps the first copy of each template's code that it meets. So it takes the files in the
# library's order, where those that are not optimized come last.
target_compile_options(wal2json_command PRIVATE -O2)
target_link_libraries(wal2json_command PRIVATE -Wl,--whole-archive command_parts
                      -Wl,--no-whole-archive)

add_subdirectory(destinations/delta)

install(TARGETS wal2json_command)
install(FILES wal2json.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES wal2json@.service DESTINATION ${CMAKE_INSTALL_DOCDIR})
