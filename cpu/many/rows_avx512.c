#define GN_MANY_BUILD gn_many_avx512
#define VECTOR_BYTES 64
#include "cpu/many/row_loops.h"
