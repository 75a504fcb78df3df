#include "base/terms/terms.h"

#include <stdlib.h>

void gn_terms_free(gn_terms *terms) {
    for (int64_t t = 0; terms && t < terms->count; t++) {
        gn_term *term = &terms->terms[t];
        for (int64_t m = 0; m < term->margin_count; m++) {
            free(term->margins[m].memory);
        }
        free(term->memory);
    }
    free(terms ? terms->terms : NULL);
    free(terms);
}
