# The command's tests that need no server. They link the objects that the command is made of.

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(command_unit_tests ${sources} ../support/main.cpp ../support/random.cpp)
# Parsing the headers is most of a file's compile time, so all files are one unit.
set_target_properties(command_unit_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(command_unit_tests PRIVATE ..)
target_compile_options(command_unit_tests PRIVATE -O0)
target_link_libraries(command_unit_tests PRIVATE command_parts GTest::gmock)
add_test(NAME command_unit COMMAND command_unit_tests)
