#include "src/route/ops.h"

#include <string.h>

#define ADDRESS(ID, name) &gn_op_##name,
static const gn_op *const ops[GN_OP_COUNT] = {GN_OPS(ADDRESS)};

const gn_op *gn_op_named(const char *name) {
    for (int id = 0; name && id < GN_OP_COUNT; id++) {
        if (strcmp(name, ops[id]->name) == 0) {
            return ops[id];
        }
    }
    return NULL;
}
