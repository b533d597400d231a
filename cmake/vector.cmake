# Compiles src/cpu/vector once for each instruction set and kind of lane.
set(isas baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND isas avx2 avx512)
  set(avx2_flags -mavx2 -mfma -mf16c)
  set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512)
  include(CheckLibraryExists)
  check_library_exists(mvec _ZGVeN16vv_powf "" OPWELD_HAVE_LIBMVEC)
  if(OPWELD_HAVE_LIBMVEC)
    list(APPEND system_libraries mvec)
  endif()
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  list(APPEND isas neon)
endif()

# This pass of GCC gathers a function's vector constants ahead of its branches. There they take
# registers from every path, and a chain makes them all again at each link.
include(CheckCompilerFlag)
check_compiler_flag(C -fdisable-rtl-x86_cse OPWELD_HAVE_X86_CSE)

set(F32_files map chain sum multilabel convert copy table)
set(F64_files map chain sum multilabel)
set(I32_files map sum)

foreach(isa IN LISTS isas)
  foreach(lane F32 F64 I32)
    set(target opweld_${isa}_${lane})
    list(TRANSFORM ${lane}_files REPLACE ".+" "src/cpu/vector/\\0.c" OUTPUT_VARIABLE files)
    add_library(${target} OBJECT ${files})
    target_link_libraries(${target} PRIVATE opweld_internal)
    target_compile_definitions(${target} PRIVATE
      OW_ISA=${isa} OW_ISA_${isa} OW_LANE=${lane} OW_LANE_${lane}
      $<$<BOOL:${OPWELD_HAVE_LIBMVEC}>:OW_HAVE_LIBMVEC>)
    # i32 wraps. Nothing here traps, which lets selections become vector blends.
    target_compile_options(${target} PRIVATE ${${isa}_flags} -fwrapv -fno-trapping-math
      $<$<BOOL:${OPWELD_HAVE_X86_CSE}>:-fdisable-rtl-x86_cse>
      # This interleaves the vectors of one iteration. On sanitized code it takes many minutes.
      $<$<AND:$<C_COMPILER_ID:GNU>,$<CONFIG:Release,RelWithDebInfo>>:-fschedule-insns -fsched-pressure>)
    list(APPEND objects $<TARGET_OBJECTS:${target}>)
  endforeach()
endforeach()

# A chain keeps half of the registers for itself. Early scheduling and hoisted constants spill them.
set_source_files_properties(src/cpu/vector/chain.c PROPERTIES COMPILE_OPTIONS
  "$<$<C_COMPILER_ID:GNU>:-fno-schedule-insns;-fno-tree-ter;-fno-move-loop-invariants;-fno-gcse>")
