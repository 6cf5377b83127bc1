cmake_minimum_required(VERSION 3.25)
project(roundoff VERSION 0.1.0 LANGUAGES CXX)

option(ROUNDOFF_BUILD_COMMAND "Build the roundoff command" ${PROJECT_IS_TOP_LEVEL})
option(ROUNDOFF_BUILD_PYTHON "Build the Python module" OFF)
option(ROUNDOFF_BUILD_TESTS "Build the C++ tests" OFF)
option(ROUNDOFF_BUILD_FUZZER "With the tests and Clang, build the libFuzzer target" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
  endif()
  find_program(CMAKE_CXX_COMPILER_LAUNCHER ccache)
  if(NOT CMAKE_CXX_COMPILER_LAUNCHER)
    unset(CMAKE_CXX_COMPILER_LAUNCHER CACHE)
  endif()
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/embed.cmake)

# No -march: Highway picks the instruction set at run time. No -ffast-math: the model relies on IEEE 754.
add_compile_options(-Wall -Wextra -fno-math-errno)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
  src/tensor/*.cpp src/graph/*.cpp src/io/*.cpp src/model/*.cpp src/judge/*.cpp
  src/cases/*.cpp)
# A case has the same inputs on every platform, with or without fused multiply-adds.
set_source_files_properties(src/cases/data.cpp src/cases/domain.cpp PROPERTIES COMPILE_OPTIONS -ffp-contract=off)
add_library(roundoff STATIC ${library_sources})
add_library(roundoff::roundoff ALIAS roundoff)
target_compile_features(roundoff PUBLIC cxx_std_20)
target_include_directories(roundoff
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE src)
target_link_libraries(roundoff PRIVATE
  hwy::hwy TBB::tbb fmt::fmt $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> ${CMAKE_DL_LIBS})

if(ROUNDOFF_BUILD_COMMAND OR ROUNDOFF_BUILD_PYTHON OR ROUNDOFF_BUILD_TESTS)
  roundoff_dependency(tomlplusplus 3.3 marzer/tomlplusplus v3.4.0)
  find_package(Threads REQUIRED)
  file(GLOB harness_sources CONFIGURE_DEPENDS src/runner/*.cpp src/report/*.cpp)
  add_library(roundoff_harness STATIC ${harness_sources})
  file(GLOB page_files RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS src/report/page/*)
  roundoff_embed(roundoff_harness page_files ${page_files})
  target_include_directories(roundoff_harness PUBLIC src)
  target_link_libraries(roundoff_harness
    PUBLIC roundoff fmt::fmt nlohmann_json::nlohmann_json
    PRIVATE tomlplusplus::tomlplusplus Threads::Threads ${CMAKE_DL_LIBS})

  # Like any backend, it sees only the public headers.
  file(GLOB sample_sources CONFIGURE_DEPENDS backends/sample/*.cpp)
  add_library(roundoff_sample STATIC ${sample_sources})
  target_include_directories(roundoff_sample PRIVATE include INTERFACE backends)
endif()

if(ROUNDOFF_BUILD_COMMAND)
  file(GLOB command_sources CONFIGURE_DEPENDS src/cli/*.cpp src/scaffold/*.cpp)
  add_executable(roundoff_command ${command_sources})
  file(GLOB_RECURSE templates CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} templates/*.in)
  roundoff_embed(roundoff_command project_templates ${templates} include/roundoff/backend.h)
  set_target_properties(roundoff_command PROPERTIES OUTPUT_NAME roundoff)
  target_compile_definitions(roundoff_command PRIVATE ROUNDOFF_VERSION="${PROJECT_VERSION}")
  target_link_libraries(roundoff_command PRIVATE roundoff_harness roundoff_sample CLI11::CLI11 minizip)
endif()

if(ROUNDOFF_BUILD_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS python/bindings/*.cpp)
  nanobind_add_module(_core NB_SUPPRESS_WARNINGS FREE_THREADED ${binding_sources})
  target_link_libraries(_core PRIVATE roundoff_harness)
endif()

if(ROUNDOFF_BUILD_FUZZER)
  # Only what reads a file guides it: counting the kernels' branches would slow every test.
  file(GLOB_RECURSE readers src/io/*.cpp src/graph/*.cpp src/report/*.cpp src/runner/expectations.cpp src/model/plan.cpp)
  set_source_files_properties(${readers} PROPERTIES COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
endif()

if(ROUNDOFF_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests/cpp)
  add_executable(roundoff_isolation_bench EXCLUDE_FROM_ALL bench/isolation.cpp)
  target_link_libraries(roundoff_isolation_bench PRIVATE roundoff_harness roundoff_sample)
  add_executable(roundoff_check_bench EXCLUDE_FROM_ALL bench/check.cpp)
  target_link_libraries(roundoff_check_bench PRIVATE roundoff)
endif()

include(cmake/install.cmake)
