# Lists the device code for #embed. NVRTC compiles it at run time.
file(GLOB device_files CONFIGURE_DEPENDS src/cuda/device/*.h src/cuda/device/*.cuh)
list(APPEND device_files "${generated}/formula_bodies.h")
list(TRANSFORM device_files REPLACE "^.*/(.+)$" "\"\\1\"" OUTPUT_VARIABLE names)
list(TRANSFORM device_files REPLACE "^.+$" "(const char[]){\n#embed \"\\0\" suffix(, 0)\n}"
     OUTPUT_VARIABLE texts)
list(JOIN names ", " names)
list(JOIN texts ", " texts)
file(CONFIGURE OUTPUT "${generated}/device_files.h" @ONLY CONTENT [[
static const char *const file_names[] = {@names@};
static const char *const file_texts[] = {@texts@};
]])
