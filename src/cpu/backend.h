#ifndef OW_CPU_BACKEND_H
#define OW_CPU_BACKEND_H

#include "program/backend.h"

extern const ow_backend ow_cpu_backend;

#endif
