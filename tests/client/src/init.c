#include <gamnum.h>

SEXP solve_system(SEXP a, SEXP b, SEXP in_float, SEXP on_thread);
SEXP count_threads(void);

void R_init_gamnumclient(DllInfo *library) {
    static const R_CallMethodDef routines[] = {
        {"solve_system", (DL_FUNC)(void (*)(void))solve_system, 4},
        {"count_threads", (DL_FUNC)(void (*)(void))count_threads, 0},
        {NULL, NULL, 0}};
    R_registerRoutines(library, NULL, routines, NULL, NULL);
    gamnum_import();
}
