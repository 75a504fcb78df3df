/* The distinct values of covariates, in order, a covariate to a thread. Few values are found by
 * hashing, which also gives each row's place among them, and many by a radix sort. */
#include "glue.h"

#include "base/parallel.h"

#include <R_ext/Memory.h>
#include <stdlib.h>
#include <string.h>

enum {
    SLOT_BITS = 17,
    SLOTS = 1 << SLOT_BITS,
    MOST_HASHED = SLOTS / 2,
    RADIX_BITS = 12,
    MOST_INSERTED = 32
};

typedef struct covariate {
    const double *x; /* no NaN */
    int n;
    int *index;     /* n: each row's place if is_indexed, and otherwise each value's repeats */
    double *values; /* room for n, of which `count` are filled */
    int count;
    bool is_indexed, lacks_memory;
    double middle[2]; /* the values of ranks n / 2 and n / 2 + 1, counting from 1 and repeats too */
} covariate;

/* An integer that has the doubles' order. Adding zero makes -0 into 0. */
static uint64_t key_of(double value) {
    value += 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits >> 63 ? ~bits : bits | UINT64_C(1) << 63;
}

static void insertion_sort(double *values, int n) {
    for (int i = 1; i < n; i++) {
        double value = values[i];
        int place = i;
        for (; place > 0 && values[place - 1] > value; place--) {
            values[place] = values[place - 1];
        }
        values[place] = value;
    }
}

/* Spreads the values over buckets by their keys' leading digit, and then sorts each large bucket
 * in the same way. `spare` has room for n, and may be `from`. */
static void radix_sort(const double *from, int n, double *to, double *spare) {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (int i = 0; i < n; i++) {
        uint64_t key = key_of(from[i]);
        least = key < least ? key : least;
        most = key > most ? key : most;
    }
    if (least >= most) {
        memcpy(to, from, (size_t)n * sizeof *to);
        return;
    }
    int shift = 0;
    while ((most - least) >> shift >= 1 << RADIX_BITS ||
           (most - least) >> shift > 2 * (uint64_t)n) {
        shift++;
    }
    int buckets = (int)((most - least) >> shift) + 1;
    int ends[(1 << RADIX_BITS) + 1];
    memset(ends, 0, (size_t)(buckets + 1) * sizeof *ends);
    for (int i = 0; i < n; i++) {
        ends[((key_of(from[i]) - least) >> shift) + 1]++;
    }
    for (int bucket = 1; bucket < buckets; bucket++) {
        ends[bucket] += ends[bucket - 1];
    }
    for (int i = 0; i < n; i++) {
        to[ends[(key_of(from[i]) - least) >> shift]++] = from[i];
    }
    int unsorted = 0; /* small buckets are finished together */
    for (int bucket = 0, start = 0; bucket < buckets; start = ends[bucket++]) {
        int size = ends[bucket] - start;
        if (size > MOST_INSERTED) {
            insertion_sort(to + unsorted, start - unsorted);
            memcpy(spare, to + start, (size_t)size * sizeof *to);
            radix_sort(spare, size, to + start, spare);
            unsorted = ends[bucket];
        }
    }
    insertion_sort(to + unsorted, n - unsorted);
}

typedef struct hash_table {
    int places[SLOTS]; /* in `seen`, from 1 */
    double seen[MOST_HASHED], spare[MOST_HASHED];
    int ranks[MOST_HASHED], repeats[MOST_HASHED];
} hash_table;

static int *slot_of(hash_table *table, double value) {
    uint64_t key = key_of(value);
    uint64_t slot = (key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);
    while (table->places[slot] && table->seen[table->places[slot] - 1] != value) {
        slot = (slot + 1) % SLOTS;
    }
    return &table->places[slot];
}

/* False if there are too many values. */
static bool find_by_hashing(covariate *self, hash_table *table) {
    int count = 0;
    for (int i = 0; i < self->n; i++) {
        int *place = slot_of(table, self->x[i]);
        if (!*place) {
            if (count == MOST_HASHED) {
                return false;
            }
            table->seen[count++] = self->x[i];
            *place = count;
        }
        self->index[i] = *place - 1;
        table->repeats[*place - 1]++;
    }
    radix_sort(table->seen, count, self->values, table->spare);
    for (int rank = 0, below = 0; rank < count; rank++) {
        int place = *slot_of(table, self->values[rank]) - 1;
        table->ranks[place] = rank;
        for (int k = 0; k < 2; k++) {
            self->middle[k] = below < self->n / 2 + k ? self->values[rank] : self->middle[k];
        }
        below += table->repeats[place];
    }
    for (int i = 0; i < self->n; i++) {
        self->index[i] = table->ranks[self->index[i]];
    }
    self->count = count;
    return true;
}

static void find_by_sorting(covariate *self, double *spare) {
    radix_sort(self->x, self->n, self->values, spare);
    memcpy(self->middle, self->values + self->n / 2 - 1, sizeof self->middle);
    int count = 0;
    for (int i = 0, next = 0; i < self->n; i = next) {
        while (next < self->n && self->values[next] == self->values[i]) {
            next++;
        }
        self->index[count] = next - i;
        self->values[count++] = self->values[i];
    }
    self->count = count;
}

static void find_distinct(void *covariates, int64_t task, int worker) {
    (void)worker;
    covariate *self = (covariate *)covariates + task;
    hash_table *table = calloc(1, sizeof *table);
    double *spare = malloc((size_t)self->n * sizeof *spare);
    self->lacks_memory = !table || !spare;
    if (!self->lacks_memory) {
        self->is_indexed = find_by_hashing(self, table);
        if (!self->is_indexed) {
            find_by_sorting(self, spare);
        }
    }
    free(table);
    free(spare);
}

SEXP gnr_distinct(SEXP vectors) {
    int threads = (int)strtol(gamnum_get_option(gnr_session(), "threads"), NULL, 10);
    R_xlen_t count = XLENGTH(vectors);
    covariate *covariates = (void *)R_alloc((size_t)count, sizeof *covariates);
    SEXP results = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t k = 0; k < count; k++) {
        SEXP x = VECTOR_ELT(vectors, k);
        int n = LENGTH(x);
        SEXP index = SET_VECTOR_ELT(results, k, Rf_allocVector(INTSXP, n));
        covariates[k] = (covariate){.x = REAL_RO(x),
                                    .n = n,
                                    .index = INTEGER(index),
                                    .values = (void *)R_alloc((size_t)n, sizeof(double))};
    }
    gn_parallel_for(threads, count, find_distinct, covariates);
    for (R_xlen_t k = 0; k < count; k++) {
        const covariate *found = &covariates[k];
        if (found->lacks_memory) {
            gnr_abort("out_of_memory", "there is no memory to sort a covariate");
        }
        SEXP result = PROTECT(gnr_list(4));
        gnr_put(result, "values", gnr_doubles(found->values, found->count));
        gnr_put(result, "index", found->is_indexed ? VECTOR_ELT(results, k) : R_NilValue);
        gnr_put(result, "repeats", found->is_indexed ? R_NilValue : VECTOR_ELT(results, k));
        gnr_put(result, "middle", gnr_doubles(found->middle, 2));
        SET_VECTOR_ELT(results, k, result);
        UNPROTECT(1);
    }
    UNPROTECT(1);
    return results;
}

SEXP gnr_power_sums(SEXP values, SEXP repeats, SEXP breaks) {
    enum { POWERS = 7 };
    const double *x = REAL_RO(values);
    const int *counts = INTEGER_RO(repeats);
    const double *ends = REAL_RO(breaks);
    int n = LENGTH(values);
    int intervals = LENGTH(breaks) - 1;
    SEXP result = Rf_allocMatrix(REALSXP, POWERS, intervals);
    double *all_sums = REAL(result);
    for (int k = 0, i = 0; k < intervals; k++) {
        double sums[POWERS] = {0};
        double scale = 2 / (ends[k + 1] - ends[k]);
        for (; i < n && x[i] <= ends[k + 1]; i++) {
            double t = (x[i] - ends[k]) * scale - 1;
            double power = counts[i];
            for (int j = 0; j < POWERS; j++) {
                sums[j] += power;
                power *= t;
            }
        }
        memcpy(all_sums + (size_t)k * POWERS, sums, sizeof sums);
    }
    return result;
}
