add_library(floor MODULE floor.cpp)
target_compile_options(floor PRIVATE -O2)
target_link_libraries(floor PRIVATE server_headers)
set_target_properties(floor PROPERTIES PREFIX "")

add_executable(benchmark main.cpp measure.cpp report.cpp workload.cpp speed.cpp growth.cpp
                         huge_transaction.cpp instructions.cpp)
target_link_libraries(benchmark PRIVATE test_support)
target_precompile_headers(benchmark REUSE_FROM test_main)
