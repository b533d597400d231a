# The extension holds the whole library, so a wheel needs no other file of ours.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
file(GLOB python_sources CONFIGURE_DEPENDS python/opweld/_native/*.c)
add_library(opweld_python MODULE ${python_sources})
target_include_directories(opweld_python SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_compile_definitions(opweld_python PRIVATE Py_LIMITED_API=0x030B0000)
target_link_libraries(opweld_python PRIVATE opweld_internal opweld_static)
# Hiding the library's names keeps them apart from another copy in the process.
target_link_options(opweld_python PRIVATE -Wl,--exclude-libs,ALL)
set_target_properties(opweld_python PROPERTIES PREFIX "" OUTPUT_NAME _core SUFFIX .abi3.so)
if(SKBUILD)
  install(TARGETS opweld_python DESTINATION opweld)
else()
  set_target_properties(opweld_python PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/python/opweld")
endif()
