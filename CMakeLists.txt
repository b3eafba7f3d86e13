# Builds the same library as Makefile.pgxs: keep the flags of the two alike.

cmake_minimum_required(VERSION 3.20)
file(STRINGS VERSION version)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS VERSION)
project(wal2json VERSION ${version} LANGUAGES CXX)

option(WAL2JSON_PLUGIN "Build the plugin, which needs a server's headers" ON)
option(WAL2JSON_COMMAND "Build the wal2json command, which needs the libraries in src/command" OFF)
option(WAL2JSON_TESTS "Build the tests, if GoogleTest and nlohmann-json are installed" ON)
option(WAL2JSON_WERROR "Treat compiler warnings as errors" OFF)
option(WAL2JSON_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # These settings let build folders share objects, those with precompiled headers too.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1
      CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime ${CCACHE})
endif()
# Lets ccache see which precompiled header a source uses.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

add_compile_options(-g1 -Wall -Wextra -Wvla -Wimplicit-fallthrough -Wno-missing-field-initializers)
if(WAL2JSON_WERROR)
  add_compile_options(-Werror)
endif()

set(code_flags -fPIC -fvisibility=hidden -fvisibility-inlines-hidden -fno-plt -fno-strict-aliasing)
if(WAL2JSON_SANITIZE)
  # Without -fwrapv, which would hide signed overflow from the sanitizer.
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${sanitizers} -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(${sanitizers})
  list(APPEND code_flags -O1)
else()
  list(APPEND code_flags -O2 -DNDEBUG -flto=auto -fwrapv)
endif()

include(cmake/by_folder.cmake)

set(has_tests OFF)
if(WAL2JSON_TESTS)
  find_package(GTest CONFIG QUIET)
  find_package(nlohmann_json CONFIG QUIET)
  if(TARGET GTest::gmock AND nlohmann_json_FOUND)
    set(has_tests ON)
    enable_testing()
  else()
    message(STATUS "Building the library alone: the tests need GoogleTest and nlohmann-json")
  endif()
endif()

if(WAL2JSON_COMMAND)
  add_subdirectory(src/command)
  if(has_tests)
    add_subdirectory(test/command_unit)
  endif()
endif()
if(NOT WAL2JSON_PLUGIN)
  return()
endif()

# The core: it is given no path to the server's headers, so it cannot come to depend on them.
file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS src/core/*.cpp)
add_library(wal2json_core OBJECT ${core_sources})
compile_by_folder(wal2json_core)
target_include_directories(wal2json_core PUBLIC include)
target_compile_definitions(wal2json_core PUBLIC WAL2JSON_VERSION="${PROJECT_VERSION}")
target_compile_options(wal2json_core PRIVATE ${code_flags})
target_link_options(wal2json_core INTERFACE ${code_flags})

include(cmake/server.cmake)

file(GLOB_RECURSE plugin_sources CONFIGURE_DEPENDS src/plugin/*.cpp)
set(exports ${PROJECT_SOURCE_DIR}/src/plugin/exports.map)
add_library(wal2json MODULE ${plugin_sources})
compile_by_folder(wal2json)
target_include_directories(wal2json PRIVATE src)
target_compile_options(wal2json PRIVATE ${code_flags})
target_precompile_headers(wal2json PRIVATE src/plugin/server/server.h)
target_link_libraries(wal2json PRIVATE wal2json_core server_headers stdc++)
target_link_options(wal2json PRIVATE "LINKER:--version-script=${exports}")
set_target_properties(wal2json PROPERTIES PREFIX "" LINK_DEPENDS ${exports})
install(TARGETS wal2json LIBRARY DESTINATION ${server_pkglibdir})
file(GLOB extension_files CONFIGURE_DEPENDS extension/*)
install(FILES ${extension_files} DESTINATION ${server_sharedir}/extension)

add_subdirectory(bench EXCLUDE_FROM_ALL)
add_subdirectory(test/modules EXCLUDE_FROM_ALL)

if(has_tests)
  add_subdirectory(test)
endif()
