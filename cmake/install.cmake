# The C library's files, for find_package(opweld) and for pkg-config.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)
set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/opweld")

install(TARGETS opweld opweld_static EXPORT opweld)
install(DIRECTORY include/opweld TYPE INCLUDE)
install(EXPORT opweld NAMESPACE opweld:: FILE opweld-targets.cmake DESTINATION "${package_folder}")

file(CONFIGURE OUTPUT opweld-config.cmake @ONLY CONTENT [[
include(CMakeFindDependencyMacro)
find_dependency(Threads)
if("@OpenMP_C_FOUND@" AND CMAKE_C_COMPILER_LOADED)
  find_package(OpenMP QUIET COMPONENTS C) # only opweld::static needs it
endif()
include("${CMAKE_CURRENT_LIST_DIR}/opweld-targets.cmake")
]])
write_basic_package_version_file(opweld-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/opweld-config.cmake"
              "${PROJECT_BINARY_DIR}/opweld-config-version.cmake" DESTINATION "${package_folder}")

# Paths are relative to the file, so the prefix can be chosen at install time.
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
           BASE_DIRECTORY "${CMAKE_INSTALL_FULL_LIBDIR}" OUTPUT_VARIABLE headers_from_libraries)
set(private_libraries "${OpenMP_C_FLAGS} -pthread -lm -ldl")
if(OPWELD_HAVE_LIBMVEC)
  string(APPEND private_libraries " -lmvec")
endif()
file(CONFIGURE OUTPUT opweld.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${libdir}/@headers_from_libraries@

Name: opweld
Description: Fused training operators for CPU and CUDA
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lopweld
Libs.private: @private_libraries@
]])
install(FILES "${PROJECT_BINARY_DIR}/opweld.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
