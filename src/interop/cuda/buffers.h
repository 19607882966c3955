#pragma once

#include "backends/cuda/cuda.h"

/* Checks that a caller's buffer is not another GPU's, and lies within its allocation. `name` is for
 * the messages. */
bool rfnn_cu_check_buffer(const rfnn_cu_device *device, const rfnn_cuda_buffer *buffer,
                          const char *name, bool *on_device, rfnn_error *error);
