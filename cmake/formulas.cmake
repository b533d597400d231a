# Finds every formula, so that adding one needs no list. Run with -DSOURCE=src -DOUTPUT=folder.
#   formula_list.h    the heading of each formula, for X macros
#   formula_bodies.h  the formulas themselves, as one text for the C compiler and for NVRTC
file(GLOB files RELATIVE "${SOURCE}" "${SOURCE}/ops/*/*.formula.h")
list(SORT files)
set(headings "")
set(bodies "")
foreach(file IN LISTS files)
  file(READ "${SOURCE}/${file}" text)
  string(APPEND bodies "#line 1 \"${file}\"\n${text}")
  string(REGEX MATCHALL "\nOW_(FORMULA|INTEGER_FORMULA|PREPARE)\\([^{]*\\)" found "${text}")
  string(APPEND headings ${found})
endforeach()
file(WRITE "${OUTPUT}/formula_list.h" "${headings}\n")
file(WRITE "${OUTPUT}/formula_bodies.h" "${bodies}")
