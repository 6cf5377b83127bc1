cmake_minimum_required(VERSION 3.25)
project(matmul_example LANGUAGES CXX)

find_package(roundoff 0.1 REQUIRED)
find_package(GTest REQUIRED)

add_executable(matmul_test matmul_test.cpp)
target_link_libraries(matmul_test PRIVATE roundoff::roundoff GTest::gmock_main)

enable_testing()
add_test(NAME matmul_test COMMAND matmul_test)
