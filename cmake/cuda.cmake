# Embeds the device code, which NVRTC compiles at run time. The build runs this file as a script,
# with -DFILES and -DOUTPUT, to write an initialiser for each file: its name and its text.
if(CMAKE_SCRIPT_MODE_FILE)
  set(entries "")
  foreach(file IN LISTS FILES)
    cmake_path(GET file FILENAME name)
    file(READ "${file}" text HEX)
    string(REGEX REPLACE ".." "\\\\x\\0" text "${text}")
    string(APPEND entries "DEVICE_FILE(\"${name}\", \"${text}\")\n")
  endforeach()
  file(WRITE "${OUTPUT}" "${entries}")
  return()
endif()

file(GLOB device_files CONFIGURE_DEPENDS src/cuda/device/*.h src/cuda/device/*.cuh)
add_custom_command(
  OUTPUT "${generated}/device_files.h"
  COMMAND "${CMAKE_COMMAND}" "-DFILES=${device_files};${generated}/formula_bodies.h"
          "-DOUTPUT=${generated}/device_files.h" -P "${CMAKE_CURRENT_LIST_FILE}"
  DEPENDS ${device_files} ${formulas} opweld_formulas "${CMAKE_CURRENT_LIST_FILE}"
  VERBATIM)
add_custom_target(opweld_device_files DEPENDS "${generated}/device_files.h")
add_dependencies(opweld_objects opweld_device_files)
