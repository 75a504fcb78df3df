#include "src/cli/files/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *cli_parse_real(const char *text, double *value) {
    char *end = NULL;
    *value = strtod(text, &end);
    if (end == text || *end != '\0') {
        return strchr(text, ',') ? "is not a number: use a decimal point, and no commas"
                                 : "is not a number";
    }
    return isfinite(*value) ? NULL : "is not a finite number";
}

/* Read as a real, since R writes 100000 as 1e+05. */
const char *cli_parse_count(const char *text, int64_t *count) {
    double value = 0;
    if (cli_parse_real(text, &value) || value < 0 || value != floor(value)) {
        return "is not a whole number of 0 or more";
    }
    if (value >= 0x1p53) {
        return "is too large";
    }
    *count = (int64_t)value;
    return NULL;
}
