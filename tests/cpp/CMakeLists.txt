include(GoogleTest)

add_library(roundoff_testing INTERFACE)
target_compile_definitions(roundoff_testing INTERFACE ROUNDOFF_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_include_directories(roundoff_testing INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(roundoff_testing INTERFACE roundoff_harness roundoff_sample hwy::hwy TBB::tbb)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(roundoff_tests ${test_sources})
target_link_libraries(roundoff_tests PRIVATE roundoff_testing GTest::gmock_main)
gtest_discover_tests(roundoff_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

# Without the option it is still declared, for the linter.
add_executable(roundoff_fuzzer EXCLUDE_FROM_ALL ../fuzz/fuzzer.cpp bad_input.cpp)
target_link_libraries(roundoff_fuzzer PRIVATE roundoff_testing -fsanitize=fuzzer)
if(ROUNDOFF_BUILD_FUZZER)
  set_target_properties(roundoff_fuzzer PROPERTIES EXCLUDE_FROM_ALL OFF)
endif()

# An outside project would need the sanitizer's or the cross compiler's settings too.
if(CMAKE_CROSSCOMPILING OR CMAKE_CXX_FLAGS MATCHES sanitize)
  return()
endif()

# Builds examples/cpp as an outside project, and runs its tests.
function(add_outside_test name folder)
  add_test(NAME ${name}
    COMMAND ${CMAKE_CTEST_COMMAND}
      --build-and-test ${PROJECT_SOURCE_DIR}/examples/cpp ${folder}
      --build-generator ${CMAKE_GENERATOR}
      --build-noclean
      --build-options
        -DCMAKE_BUILD_TYPE=${CMAKE_BUILD_TYPE}
        -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
        -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CXX_COMPILER_LAUNCHER}
        ${ARGN}
      --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
endfunction()

set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME Package.Installs COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_outside_test(Package.ServesAnOutsideProject ${CMAKE_CURRENT_BINARY_DIR}/outside -DCMAKE_PREFIX_PATH=${prefix})
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Package.ServesAnOutsideProject PROPERTIES FIXTURES_REQUIRED installed)
add_outside_test(Package.ServesThroughFetchContent ${PROJECT_BINARY_DIR}-fetched -DROUNDOFF_SOURCE=${PROJECT_SOURCE_DIR})
