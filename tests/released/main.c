#include "checks.h"

int main(void) { return count_failures() != 0; }
