#define GN_MANY_BUILD gn_many_baseline
#define VECTOR_BYTES 16
#include "cpu/many/row_loops.h"
