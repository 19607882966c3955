/* Every way in which this build and machine can run a graph in float32. */
#ifndef RFNN_TESTS_PROCESSORS_H
#define RFNN_TESTS_PROCESSORS_H

#include "backends/backend.h"

/* The CPU's kernel sets, and then Vulkan; NULL past the last. */
const rfnn_processor *processor_at(int index);

#endif
