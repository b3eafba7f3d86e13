# Libraries that only test servers load. They land beside wal2json.so, where clusters find them.

add_custom_target(test_modules)

function(add_test_module name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PRIVATE server_headers)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  add_dependencies(test_modules ${name})
endfunction()

add_test_module(wal2json_slow slow.cpp)
add_test_module(discard_caches discard_caches.cpp)

# The plugin's own objects, with their calls to each allocator that faulty.cpp names sent there.
# Linking them is slow, so the two other files that need them share the library.
add_test_module(wal2json_faulty faulty.cpp hash_table.cpp pipeline.cpp
                $<TARGET_OBJECTS:wal2json>)
target_link_libraries(wal2json_faulty PRIVATE wal2json_core)
file(STRINGS faulty.cpp wrappers REGEX "^WRAP\\(")
list(TRANSFORM wrappers REPLACE "^WRAP\\(([A-Za-z0-9_]+),.*" "LINKER:--wrap=\\1")
target_link_options(wal2json_faulty PRIVATE ${wrappers})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS faulty.cpp)
