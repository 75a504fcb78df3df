/* Carves one block of memory into arrays, with checked sizes:
 *
 *     void *memory = GN_WORKSPACE(GN_ARRAY(step, p), GN_MATRIX(hessian, p, p));
 *
 * sets the pointer `step` and the view `hessian`. Each array starts on a 64-byte boundary. */
#ifndef GN_BASE_WORKSPACE_H
#define GN_BASE_WORKSPACE_H

#include "base/view.h"

typedef struct gn_array {
    void *pointer;     /* the address of a pointer of any type, or NULL */
    gamnum_view *view; /* or else of a view, which becomes a column-major matrix of doubles */
    int64_t rows, cols;
    size_t element_size;
} gn_array;

#define GN_ARRAY(pointer, length) GN_ARRAY_2D(pointer, length, 1)
#define GN_ARRAY_2D(pointer, rows, cols)                                                           \
    { (void *)&(pointer), NULL, rows, cols, sizeof *(pointer) }
#define GN_MATRIX(view, rows, cols)                                                                \
    { NULL, &(view), rows, cols, sizeof(double) }

/* The two arguments that stand for a list of arrays in the calls below. */
#define GN_ARRAYS(...)                                                                             \
    (const gn_array[]){__VA_ARGS__}, sizeof((const gn_array[]){__VA_ARGS__}) / sizeof(gn_array)

/* Returns zeroed memory for free(). If there is none, or a size is negative or overflows, it
 * returns NULL and sets nothing. */
void *gn_workspace(const gn_array *arrays, size_t count);
#define GN_WORKSPACE(...) gn_workspace(GN_ARRAYS(__VA_ARGS__))

/* The same without the zeros, for large arrays that are about to be written. */
void *gn_unzeroed_workspace(const gn_array *arrays, size_t count);
#define GN_UNZEROED_WORKSPACE(...) gn_unzeroed_workspace(GN_ARRAYS(__VA_ARGS__))

/* For memory that comes from elsewhere, on a 64-byte boundary. Returns the bytes that the arrays
 * take, or -1 for a bad size. With NULL memory it only counts. */
int64_t gn_carve(void *memory, const gn_array *arrays, size_t count);
#define GN_CARVE(memory, ...) gn_carve(memory, GN_ARRAYS(__VA_ARGS__))

#endif
