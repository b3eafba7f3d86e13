# The core's tests see no server header, so one build serves every major version.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS unit/*.cpp support/*.cpp)
add_executable(unit_tests ${sources})
compile_by_folder(unit_tests)
target_include_directories(unit_tests PRIVATE .)
target_compile_definitions(unit_tests PRIVATE SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(unit_tests PRIVATE wal2json_core GTest::gmock nlohmann_json::nlohmann_json)
# Parsing these headers is most of a test file's compile time, so it is done once.
target_precompile_headers(unit_tests PRIVATE
    <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp> <filesystem> <random>)
add_test(NAME unit COMMAND unit_tests)

add_subdirectory(fuzz EXCLUDE_FROM_ALL)

add_test(NAME regress WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND env PG_CONFIG=${PG_CONFIG} WAL2JSON_LIBRARY_DIR=${PROJECT_BINARY_DIR}
                 scripts/cluster run make -f Makefile.pgxs installcheck)
