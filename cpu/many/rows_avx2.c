#define GN_MANY_BUILD gn_many_avx2
#define VECTOR_BYTES 32
#include "cpu/many/row_loops.h"
