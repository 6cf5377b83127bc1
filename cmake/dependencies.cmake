# The system's copy of each dependency where there is one, and otherwise a pinned release.
include(FetchContent)

# These apply to fetched releases: static libraries, without their own tests and extras.
set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
set(CMAKE_POLICY_DEFAULT_CMP0126 NEW)
set(BUILD_SHARED_LIBS OFF)
set(FMT_INSTALL ON)
set(HWY_ENABLE_CONTRIB OFF)
set(HWY_ENABLE_EXAMPLES OFF)
set(HWY_ENABLE_TESTS OFF)
set(INSTALL_GTEST OFF)
set(TBB_STRICT OFF)
set(TBB_TEST OFF)
set(TBBMALLOC_BUILD OFF)

# Not FIND_PACKAGE_ARGS: it sets TBB_DIR, which tells a fetched oneTBB to build no library.
macro(roundoff_dependency name oldest repository tag)
  find_package(${name} ${oldest} CONFIG QUIET)
  if(NOT ${name}_FOUND)
    FetchContent_Declare(${name} URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz SYSTEM)
    FetchContent_MakeAvailable(${name})
  endif()
endmacro()

roundoff_dependency(hwy 1.0.3 google/highway 1.0.7)
roundoff_dependency(TBB 2021.5 uxlfoundation/oneTBB v2022.1.0)
roundoff_dependency(fmt 9.1 fmtlib/fmt 10.2.1)
roundoff_dependency(nlohmann_json 3.10 nlohmann/json v3.12.0)
if(ROUNDOFF_BUILD_COMMAND)
  roundoff_dependency(CLI11 2.1 CLIUtils/CLI11 v2.5.0)
endif()
if(ROUNDOFF_BUILD_TESTS)
  roundoff_dependency(GTest 1.12 google/googletest v1.15.2)
endif()

# Only Highway's installed package has the namespace.
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()
