add_executable(roundoff_fuzz parsers.cpp)
target_link_libraries(roundoff_fuzz PRIVATE roundoff_harness)
if(ROUNDOFF_FUZZ)
  target_link_options(roundoff_fuzz PRIVATE -fsanitize=fuzzer)
else()
  # Only libFuzzer gives it a main. The linters still get its compile command.
  set_target_properties(roundoff_fuzz PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
