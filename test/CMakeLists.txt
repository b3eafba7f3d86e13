# No test binary sees a server header, so one build serves every major version.

# Parsing these headers is most of a test file's compile time, so it is done once. Every target
# that shares the result must have the same flags, which test_settings gives.
add_library(test_settings INTERFACE)
target_include_directories(test_settings INTERFACE . ../include)
target_compile_definitions(test_settings INTERFACE WAL2JSON_VERSION="${PROJECT_VERSION}")
target_link_libraries(test_settings INTERFACE
                      GTest::gmock nlohmann_json::nlohmann_json PostgreSQL::PostgreSQL)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC test_settings)
target_precompile_headers(test_main PRIVATE
    <gmock/gmock.h> <gtest/gtest.h> <nlohmann/json.hpp> <chrono> <filesystem> <random> <thread>)

file(GLOB_RECURSE support_sources CONFIGURE_DEPENDS support/*.cpp)
list(REMOVE_ITEM support_sources ${CMAKE_CURRENT_SOURCE_DIR}/support/main.cpp)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC test_settings)
target_precompile_headers(test_support REUSE_FROM test_main)
set_source_files_properties(support/paths.cpp PROPERTIES
    SKIP_PRECOMPILE_HEADERS ON
    COMPILE_DEFINITIONS
        "SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";BUILD_DIR=\"${PROJECT_BINARY_DIR}\";PG_CONFIG=\"${PG_CONFIG}\"")

# Builds ${kind}_tests from every source under the folder ${kind}, with the libraries that follow.
function(add_test_binary kind)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${kind}/*.cpp)
  add_executable(${kind}_tests ${sources})
  target_link_libraries(${kind}_tests PRIVATE test_main ${ARGN})
  target_precompile_headers(${kind}_tests REUSE_FROM test_main)
  add_test(NAME ${kind} COMMAND ${kind}_tests)
endfunction()

add_test_binary(unit wal2json_core test_support)
add_subdirectory(fuzz EXCLUDE_FROM_ALL)

add_test(NAME regress WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
         COMMAND env PG_CONFIG=${PG_CONFIG} WAL2JSON_LIBRARY_DIR=${PROJECT_BINARY_DIR}
                 scripts/cluster run make -f Makefile.pgxs installcheck)
