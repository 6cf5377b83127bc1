# The library is static, so its users link its dependencies too.
include(CMakeFindDependencyMacro)
find_dependency(hwy CONFIG)
find_dependency(TBB CONFIG)
find_dependency(fmt CONFIG)

include(${CMAKE_CURRENT_LIST_DIR}/roundoff-targets.cmake)
