file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(command_fuzzers ${sources})
compile_by_folder(command_fuzzers)
target_include_directories(command_fuzzers PRIVATE ${PROJECT_SOURCE_DIR}/test)
target_link_libraries(command_fuzzers PRIVATE fuzz_main)
target_link_options(command_fuzzers PRIVATE -fsanitize=fuzzer)

list(FILTER sources INCLUDE REGEX "_fuzzer.cpp$")
foreach(source ${sources})
  cmake_path(GET source STEM name)
  file(CREATE_LINK command/command_fuzzers ${CMAKE_CURRENT_BINARY_DIR}/../${name} SYMBOLIC)
  add_custom_target(${name} DEPENDS command_fuzzers)
endforeach()

if(WAL2JSON_COMMAND)
  target_link_libraries(command_fuzzers PRIVATE command_parts)
  return()
endif()

# Under sanitizers the whole command takes minutes to build, so these are just its parsers, and they
# are not optimized.
set(parts app/config.cpp base/*.cpp destinations/log/state_files.cpp store/files.cpp
          encodings/*.cpp model/change.cpp model/checkpoint.cpp model/copy_progress.cpp
          model/table.cpp model/value_text.cpp sources/common/classic.cpp
          sources/common/parser.cpp sources/pgoutput/facts.cpp model/literals.cpp
          sources/pgoutput/numbering.cpp sources/pgoutput/protocol.cpp)
list(TRANSFORM parts PREPEND ${PROJECT_SOURCE_DIR}/src/command/)
file(GLOB_RECURSE parts CONFIGURE_DEPENDS ${parts})
list(FILTER parts EXCLUDE REGEX "/base/(crypto|http|program).cpp$")
find_package(PkgConfig REQUIRED)
pkg_check_modules(parser_libraries REQUIRED IMPORTED_TARGET fmt libxxhash simdjson sqlite3
                  tomlplusplus)
add_library(command_parsers STATIC ${parts})
compile_by_folder(command_parsers)
target_include_directories(command_parsers PUBLIC ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(command_parsers PUBLIC wal2json_core PkgConfig::parser_libraries)
# nlohmann-json casts a number such as 1e99 to whichever integer it is asked for. And in code that is
# not optimized, tracing each comparison would take most of the time.
target_compile_options(command_parsers PUBLIC -fno-sanitize=float-cast-overflow
                       -fno-sanitize-coverage=trace-cmp,stack-depth)
target_link_libraries(command_fuzzers PRIVATE command_parsers)
