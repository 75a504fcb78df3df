/* Solves a positive definite system, and shows where it ran and why.
 *
 *     cc solve.c $(pkg-config --cflags --libs gamnum) && ./a.out
 */
#include <gamnum.h>
#include <stdio.h>

static void show_route(const gamnum_event *event, void *user_data) {
    (void)user_data;
    printf("%s ran on the %s: %s\n", event->op, event->backend == GAMNUM_GPU ? "GPU" : "CPU",
           event->reason);
}

int main(void) {
    const double a[] = {4, 2, 0, 2, 5, 1, 0, 1, 3}; /* column by column */
    const double b[] = {8, 15, 11};
    double x[3];

    gamnum_context *context = NULL;
    gamnum_status status = gamnum_context_create(&context);
    if (status == GAMNUM_OK) {
        gamnum_set_log(context, show_route, NULL);
        status = gamnum_chol_solve(context, gamnum_matrix(a, 3, 3), gamnum_vector(b, 3),
                                   gamnum_vector(x, 3), gamnum_none(), gamnum_none());
    }
    if (status == GAMNUM_OK) {
        printf("x = %g %g %g\n", x[0], x[1], x[2]);
    } else {
        (void)fprintf(stderr, "%s\n", context ? gamnum_message(context) : "out of memory");
    }
    gamnum_context_free(context);
    return status != GAMNUM_OK;
}
