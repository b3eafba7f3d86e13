# The format delta, as a module that the command loads. Without Apache Arrow it is left out.

set(WAL2JSON_PYARROW "" CACHE PATH
    "The folder pyarrow of an unpacked wheel, whose libraries are used if the system has no Parquet")

find_package(Parquet CONFIG QUIET)
add_library(parquet_libraries INTERFACE)
set(module_folder lib/wal2json)
if(Parquet_FOUND)
  target_link_libraries(parquet_libraries INTERFACE Parquet::parquet_shared)
elseif(WAL2JSON_PYARROW)
  file(GLOB carried ${WAL2JSON_PYARROW}/libparquet.so.* ${WAL2JSON_PYARROW}/libarrow.so.*)
  target_include_directories(parquet_libraries SYSTEM INTERFACE ${WAL2JSON_PYARROW}/include)
  target_link_libraries(parquet_libraries INTERFACE ${carried})
  install(FILES ${carried} DESTINATION ${module_folder})
else()
  message(STATUS "Building without the format delta, which needs Parquet or WAL2JSON_PYARROW")
  return()
endif()

find_library(roaring roaring REQUIRED)
find_package(ZLIB REQUIRED)
file(GLOB_RECURSE delta_sources CONFIGURE_DEPENDS *.cpp)
add_library(delta MODULE ${delta_sources})
compile_by_folder(delta)
target_compile_options(delta PRIVATE -O2 -fno-semantic-interposition
                       $<TARGET_PROPERTY:command_parts,INTERFACE_COMPILE_OPTIONS>)
target_include_directories(delta PRIVATE $<TARGET_PROPERTY:command_parts,INTERFACE_INCLUDE_DIRECTORIES>)
target_compile_definitions(delta PRIVATE $<TARGET_PROPERTY:command_parts,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(delta PRIVATE parquet_libraries ${roaring} ZLIB::ZLIB PkgConfig::libraries)
target_link_options(delta PRIVATE LINKER:--as-needed LINKER:-Bsymbolic-functions)
set_target_properties(delta PROPERTIES PREFIX "" INSTALL_RPATH $ORIGIN
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${module_folder})
install(TARGETS delta DESTINATION ${module_folder})

# The module calls the rest of the command.
set_target_properties(wal2json_command PROPERTIES ENABLE_EXPORTS ON)
add_dependencies(wal2json_command delta)
