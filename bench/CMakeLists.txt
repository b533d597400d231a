add_library(floor MODULE floor.c)
if(OpenMP_C_FOUND)
  target_link_libraries(floor PRIVATE OpenMP::OpenMP_C)
endif()

add_executable(calls calls.c)
target_link_libraries(calls PRIVATE opweld::opweld)
