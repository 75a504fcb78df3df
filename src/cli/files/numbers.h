/* Numbers in files and arguments. The command never leaves the C locale. */
#ifndef CLI_FILES_NUMBERS_H
#define CLI_FILES_NUMBERS_H

#include <stdbool.h>
#include <stdint.h>

/* Each returns NULL, or what is wrong with the text, as words that follow it. */
const char *cli_parse_real(const char *text, double *value);
const char *cli_parse_count(const char *text, int64_t *count);

#endif
