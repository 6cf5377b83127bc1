include(CMakePackageConfigHelpers)

set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/roundoff)
install(TARGETS roundoff EXPORT roundoff-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/roundoff TYPE INCLUDE)
install(EXPORT roundoff-targets NAMESPACE roundoff:: DESTINATION ${package_directory})
write_basic_package_version_file(roundoff-config-version.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/roundoff-config.cmake ${PROJECT_BINARY_DIR}/roundoff-config-version.cmake
  DESTINATION ${package_directory})
if(ROUNDOFF_BUILD_COMMAND)
  install(TARGETS roundoff_command)
endif()

# A wheel holds this component and nothing else.
if(SKBUILD)
  install(TARGETS _core DESTINATION roundoff COMPONENT wheel EXCLUDE_FROM_ALL)
  install(TARGETS roundoff_command DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
