# The wal2json command. It needs no server, so one build serves every major version.

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(libraries REQUIRED IMPORTED_TARGET
                  CLI11 libpq libxxhash libzstd prometheus-cpp-core prometheus-cpp-pull rdkafka
                  simdjson)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
# The command reads options and sizes with the plugin's own parsers.
file(GLOB core_parts CONFIGURE_DEPENDS ../core/options/*.cpp ../core/filter/*.cpp ../core/json/utf8.cpp)
add_executable(wal2json_command ${sources} ${core_parts})
compile_by_folder(wal2json_command)
set_target_properties(wal2json_command PROPERTIES
                      OUTPUT_NAME wal2json RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_include_directories(wal2json_command PRIVATE .. ${PROJECT_SOURCE_DIR}/include)
target_compile_definitions(wal2json_command PRIVATE WAL2JSON_VERSION="${PROJECT_VERSION}")
target_compile_options(wal2json_command PRIVATE -O2)
# GCC 12 sees impossible lengths inside its own std::string when a literal is assigned to one.
target_compile_options(wal2json_command PRIVATE
    "$<$<CXX_COMPILER_ID:GNU>:-Wno-restrict;-Wno-stringop-overflow>")
target_link_libraries(wal2json_command PRIVATE PkgConfig::libraries Threads::Threads)
target_link_options(wal2json_command PRIVATE LINKER:--as-needed)
target_precompile_headers(wal2json_command PRIVATE
    <algorithm> <any> <atomic> <chrono> <condition_variable> <functional> <map> <memory> <mutex>
    <optional> <set> <span> <string> <thread> <variant> <vector>)
# It runs once, and optimizing CLI11 takes longer than compiling all the rest.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_PRECOMPILE_HEADERS ON)

install(TARGETS wal2json_command)
install(FILES wal2json.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES wal2json@.service DESTINATION ${CMAKE_INSTALL_DOCDIR})
