cmake_minimum_required(VERSION 4.4)
project(opweld VERSION 0.1.0 LANGUAGES C)

if(NOT (CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 16) AND
   NOT (CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_GREATER_EQUAL 22))
  message(FATAL_ERROR "opweld needs GCC 16 or Clang 22, or later. ${CMAKE_C_COMPILER} is "
                      "${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}: name another in CC.")
endif()

option(OPWELD_OPENMP "Use OpenMP threads, if the compiler has them" ON)
option(OPWELD_PYTHON "Build the Python extension" OFF)
option(OPWELD_TESTS "Build the C tests, which need cmocka" OFF)
option(OPWELD_BENCH "Build the C parts of the benchmarks" OFF)
option(OPWELD_WERROR "Make warnings errors" OFF)

if(NOT CMAKE_BUILD_TYPE AND PROJECT_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(generated "${PROJECT_BINARY_DIR}/generated")

# What every file of the library is compiled with.
add_library(opweld_internal INTERFACE)
target_include_directories(opweld_internal INTERFACE include src "${generated}")
target_compile_definitions(opweld_internal INTERFACE _GNU_SOURCE OW_VERSION="${PROJECT_VERSION}")
# Contraction would let fusion change bits. Without errno, a square root is one instruction.
target_compile_options(opweld_internal INTERFACE
  -ffp-contract=off -fno-math-errno -fno-semantic-interposition -fno-plt
  -Wall -Wextra -Wconversion -Wno-missing-field-initializers
  $<$<BOOL:${OPWELD_WERROR}>:-Werror>)

if(CMAKE_C_COMPILER_ID STREQUAL GNU AND CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  # gcc clears and copies small structs with `rep`, whose start-up shows in a small call.
  target_compile_options(opweld_internal INTERFACE
    -mmemset-strategy=vector_loop:512:noalign,libcall:-1:noalign
    -mmemcpy-strategy=vector_loop:512:noalign,libcall:-1:noalign)
endif()

file(GLOB formulas CONFIGURE_DEPENDS src/ops/*/*.formula.h)
add_custom_command(
  OUTPUT "${generated}/formula_list.h" "${generated}/formula_bodies.h"
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}/src" "-DOUTPUT=${generated}"
          -P "${PROJECT_SOURCE_DIR}/cmake/formulas.cmake"
  DEPENDS ${formulas} cmake/formulas.cmake
  VERBATIM)
add_custom_target(opweld_formulas DEPENDS "${generated}/formula_list.h")
add_dependencies(opweld_internal opweld_formulas)

file(GLOB sources CONFIGURE_DEPENDS src/*/*.c src/ops/*/*.c)
add_library(opweld_objects OBJECT ${sources})
target_link_libraries(opweld_objects PRIVATE opweld_internal)
set(objects $<TARGET_OBJECTS:opweld_objects>)

find_package(Threads REQUIRED)
set(system_libraries Threads::Threads m ${CMAKE_DL_LIBS})
if(OPWELD_OPENMP)
  find_package(OpenMP COMPONENTS C)
endif()
if(OpenMP_C_FOUND)
  target_link_libraries(opweld_objects PRIVATE OpenMP::OpenMP_C)
  list(APPEND system_libraries OpenMP::OpenMP_C)
endif()

include(cmake/vector.cmake)
include(cmake/cuda.cmake)

add_library(opweld_static STATIC ${objects})
target_link_libraries(opweld_static PRIVATE ${system_libraries})
add_library(opweld SHARED ${objects})
target_link_libraries(opweld PRIVATE ${system_libraries})
set_target_properties(opweld PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(opweld_static PROPERTIES OUTPUT_NAME opweld EXPORT_NAME static)
foreach(library opweld opweld_static)
  target_include_directories(${library} INTERFACE
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>" $<INSTALL_INTERFACE:include>)
endforeach()
add_library(opweld::opweld ALIAS opweld)
add_library(opweld::static ALIAS opweld_static)

if(OPWELD_PYTHON)
  include(cmake/python.cmake)
endif()
if(NOT SKBUILD)
  include(cmake/install.cmake)
endif()
if(OPWELD_BENCH)
  add_subdirectory(bench)
endif()
if(OPWELD_TESTS)
  enable_testing()
  add_subdirectory(tests/c)
endif()
