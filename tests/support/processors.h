/* Every way in which this build and machine can run a graph in float32. */
#ifndef RFNN_TESTS_PROCESSORS_H
#define RFNN_TESTS_PROCESSORS_H

#include "backends/backend.h"

/* The CPU's kernel sets; NULL past the last. Vulkan follows them if RFNN_EVERY_PROCESSOR is set in
 * the environment, since a software driver takes minutes to compile every model. */
const rfnn_processor *processor_at(int index);

#endif
