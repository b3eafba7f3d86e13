# scripts/fuzz builds these with clang and libFuzzer. Any other compiler can only check them.

add_library(fuzz_main OBJECT main.cpp)
target_link_libraries(fuzz_main PUBLIC nlohmann_json::nlohmann_json)
target_include_directories(fuzz_main PUBLIC ${PROJECT_SOURCE_DIR}/include)

foreach(target options lists escape)
  add_executable(${target}_fuzzer ${target}_fuzzer.cpp)
  target_link_libraries(${target}_fuzzer PRIVATE fuzz_main wal2json_core)
  target_link_options(${target}_fuzzer PRIVATE -fsanitize=fuzzer)
endforeach()

if(WAL2JSON_COMMAND OR CMAKE_CXX_FLAGS MATCHES fuzzer)
  add_subdirectory(command)
endif()
