include(GoogleTest)

file(GLOB test_sources CONFIGURE_DEPENDS *.cpp)
add_executable(roundoff_tests ${test_sources})
target_compile_definitions(roundoff_tests PRIVATE ROUNDOFF_FIXTURES="${PROJECT_SOURCE_DIR}/tests/fixtures")
target_include_directories(roundoff_tests PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(roundoff_tests PRIVATE
  roundoff_harness roundoff_sample hwy::hwy TBB::tbb GTest::gmock_main)
gtest_discover_tests(roundoff_tests DISCOVERY_MODE PRE_TEST)

# Installs the package, then builds examples/cpp against it as an outside project and runs its tests.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME Package.Installs COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME Package.ServesAnOutsideProject
  COMMAND ${CMAKE_CTEST_COMMAND}
    --build-and-test ${PROJECT_SOURCE_DIR}/examples/cpp ${CMAKE_CURRENT_BINARY_DIR}/outside
    --build-generator ${CMAKE_GENERATOR}
    --build-noclean
    --build-options
      -DCMAKE_PREFIX_PATH=${prefix}
      -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
      -DCMAKE_CXX_FLAGS=${CMAKE_CXX_FLAGS}
    --test-command ${CMAKE_CTEST_COMMAND} --output-on-failure --no-tests=error)
set_tests_properties(Package.Installs PROPERTIES FIXTURES_SETUP installed)
set_tests_properties(Package.ServesAnOutsideProject PROPERTIES FIXTURES_REQUIRED installed)
