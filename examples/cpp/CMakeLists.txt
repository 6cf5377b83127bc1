cmake_minimum_required(VERSION 3.25)
project(matmul_example LANGUAGES CXX)

# An installed roundoff, or with -DROUNDOFF_SOURCE=FOLDER one that is built as part of this project.
if(ROUNDOFF_SOURCE)
  include(FetchContent)
  FetchContent_Declare(roundoff SOURCE_DIR ${ROUNDOFF_SOURCE})
  FetchContent_MakeAvailable(roundoff)
else()
  find_package(roundoff 0.1 REQUIRED)
endif()
find_package(GTest REQUIRED)

add_executable(matmul_test matmul_test.cpp)
target_link_libraries(matmul_test PRIVATE roundoff::roundoff GTest::gmock_main)

enable_testing()
add_test(NAME matmul_test COMMAND matmul_test)
