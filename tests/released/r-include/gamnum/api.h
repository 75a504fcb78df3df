#include "../../include/gamnum.h"
