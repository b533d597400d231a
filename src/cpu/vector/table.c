#include "cpu/vector/target.h"

#define TEXT_NOW(name) #name
#define TEXT(name) TEXT_NOW(name)
#define BY_DTYPE(what)                  \
    {[OW_F16] = EXPORTED(what##_F16),   \
     [OW_BF16] = EXPORTED(what##_BF16), \
     [OW_F32] = EXPORTED(what##_F32),   \
     [OW_F64] = EXPORTED(what##_F64),   \
     [OW_I32] = EXPORTED(what##_I32)}

const ow_isa_kernels EXPORTED(kernels) = {
    .name = TEXT(OW_ISA),
    .formulas = BY_DTYPE(formulas),
    .chains = {[OW_F32] = EXPORTED(chain_F32), [OW_F64] = EXPORTED(chain_F64)},
    .sums = BY_DTYPE(sum),
    .rows = {[OW_F32] = &EXPORTED(rows_F32), [OW_F64] = &EXPORTED(rows_F64)},
    .conversions = &EXPORTED(conversions),
    .copy = EXPORTED(copy),
};
