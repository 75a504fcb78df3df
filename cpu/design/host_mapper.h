#ifndef GN_CPU_DESIGN_HOST_MAPPER_H
#define GN_CPU_DESIGN_HOST_MAPPER_H

#include "base/terms/maps.h"

/* Works through the BLAS, on the calling thread. Its scratch is yet to be set. */
gn_mapper gn_host_mapper(void);

#endif
