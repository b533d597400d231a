#ifndef OW_CUDA_BACKEND_H
#define OW_CUDA_BACKEND_H

#include "program/backend.h"

extern const ow_backend ow_cuda_backend;

#endif
