# compile_by_folder(TARGET)
# Compiles each folder of a target's sources as one unit. Reading the headers is most of the work
# for a file, so this is several times faster. Names in one folder's files must therefore differ.
function(compile_by_folder target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  foreach(source ${sources})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME name)
    # The analyzer of clang looks into the included sources only of a file with such a name.
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP UnifiedSource_${name})
  endforeach()
endfunction()
