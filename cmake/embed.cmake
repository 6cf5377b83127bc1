# Compiles text files into a target, as `std::span<const io::EmbeddedFile> roundoff::io::NAME()`.
# Their paths are given from the project's root.
function(roundoff_embed target name)
  set(entries "")
  foreach(path IN LISTS ARGN)
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    string(APPEND entries "    {\"${path}\", R\"embedded(${text})embedded\"},\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  set(source ${PROJECT_BINARY_DIR}/embedded/${name}.cpp)
  file(CONFIGURE OUTPUT ${source} @ONLY CONTENT [[
#include "io/embedded.h"

std::span<const roundoff::io::EmbeddedFile> roundoff::io::@name@() {
  static constexpr EmbeddedFile kFiles[] = {
@entries@  };
  return kFiles;
}
]])
  target_sources(${target} PRIVATE ${source})
endfunction()
