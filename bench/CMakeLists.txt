add_library(floor MODULE floor.cpp)
target_compile_options(floor PRIVATE -O2)
target_link_libraries(floor PRIVATE server_headers)
set_target_properties(floor PROPERTIES PREFIX "")
