/* The distinct values of covariates, in order, a covariate to a thread. Few values are found by
 * hashing, which also gives each row's place among them, and many by a radix sort. */
#include "glue.h"

#include "base/parallel.h"

#include <R_ext/Memory.h>
#include <string.h>

enum {
    SLOT_BITS = 17,
    SLOTS = 1 << SLOT_BITS,
    MOST_HASHED = SLOTS / 2,
    RADIX_BITS = 13,
    MOST_INSERTED = 32
};

typedef struct hash_table {
    int places[SLOTS]; /* in `seen`, from 1 */
    uint64_t seen[MOST_HASHED];
    int ranks[MOST_HASHED], counts[MOST_HASHED];
} hash_table;

/* One thread's work, and its memory for a covariate at a time. */
typedef struct covariate {
    const double *x;
    int n;
    int *index; /* n: each row's place, if is_indexed */
    bool is_indexed;
    int count;       /* of distinct values */
    uint64_t *keys;  /* room for n: those of the distinct values, or else of all, in order */
    uint64_t *spare; /* room for n */
    hash_table *table;
    double *values;     /* `count` */
    int *counts;        /* `count`: the rows with each value */
    int64_t extreme[2]; /* a row of the least value and of the greatest, from 1 */
    double median;
    double least_gap; /* between distinct values */
} covariate;

/* From 0, as quantile()'s type 3 has it. */
static int median_rank(int n) { return n / 2 - (n % 4 != 3 && n > 1); }

static const uint64_t sign_bit = UINT64_C(1) << 63;

/* An integer that has the doubles' order, with NaN at either end. Adding zero makes -0 into 0. */
static uint64_t key_of(double value) {
    value += 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof bits);
    return bits ^ (-(bits >> 63) | sign_bit);
}

static double value_of(uint64_t key) {
    uint64_t bits = key ^ (((key >> 63) - 1) | sign_bit);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* For keys that are nearly in order. The largest two so far are kept in order with no branch, which
 * leaves few moves for the processor to mispredict. */
static void insertion_sort(uint64_t *keys, int n) {
    if (n < 2) {
        return;
    }
    uint64_t first = keys[0] < keys[1] ? keys[1] : keys[0];
    uint64_t second = keys[0] < keys[1] ? keys[0] : keys[1];
    for (int i = 2; i < n; i++) {
        uint64_t lesser = keys[i] < first ? keys[i] : first;
        first = keys[i] < first ? first : keys[i];
        uint64_t least = lesser < second ? lesser : second;
        second = lesser < second ? second : lesser;
        int place = i - 2;
        for (; place > 0 && keys[place - 1] > least; place--) {
            keys[place] = keys[place - 1];
        }
        keys[place] = least;
    }
    keys[n - 2] = second;
    keys[n - 1] = first;
}

/* Buckets for the leading bits in which keys differ. */
typedef struct buckets {
    uint64_t least;
    int shift, count;
    int ends[(1 << RADIX_BITS) + 1];
} buckets;

static void open_buckets(buckets *self, uint64_t least, uint64_t most, int n) {
    uint64_t limit = n < 1 << (RADIX_BITS - 1) ? 2 * (uint64_t)n : 1 << RADIX_BITS;
    self->least = least;
    self->shift = 0;
    while ((most - least) >> self->shift >= limit) {
        self->shift++;
    }
    self->count = (int)((most - least) >> self->shift) + 1;
    memset(self->ends, 0, (size_t)(self->count + 1) * sizeof *self->ends);
}

/* Turns the counts, which stand one place late, into each bucket's start. */
static void start_buckets(buckets *self) {
    for (int k = 1; k < self->count; k++) {
        self->ends[k] += self->ends[k - 1];
    }
}

static void sort_keys(uint64_t *keys, int n, uint64_t *spare);

/* Small buckets are finished together. */
static void sort_buckets(const buckets *self, uint64_t *keys, uint64_t *spare) {
    int unsorted = 0;
    for (int k = 0, start = 0; k < self->count; start = self->ends[k++]) {
        if (self->ends[k] - start > MOST_INSERTED) {
            insertion_sort(keys + unsorted, start - unsorted);
            sort_keys(keys + start, self->ends[k] - start, spare);
            unsorted = self->ends[k];
        }
    }
    insertion_sort(keys + unsorted, self->ends[self->count - 1] - unsorted);
}

static void sort_keys(uint64_t *keys, int n, uint64_t *spare) {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (int i = 0; i < n; i++) {
        spare[i] = keys[i];
        least = keys[i] < least ? keys[i] : least;
        most = keys[i] > most ? keys[i] : most;
    }
    if (least >= most) {
        return;
    }
    buckets spread;
    open_buckets(&spread, least, most, n);
    int shift = spread.shift;
    for (int i = 0; i < n; i++) {
        spread.ends[((spare[i] - least) >> shift) + 1]++;
    }
    start_buckets(&spread);
    for (int i = 0; i < n; i++) {
        keys[spread.ends[(spare[i] - least) >> shift]++] = spare[i];
    }
    sort_buckets(&spread, keys, spare);
}

static void find_extremes(covariate *self) {
    uint64_t least = UINT64_MAX;
    uint64_t most = 0;
    for (int i = 0; i < self->n; i++) {
        uint64_t key = key_of(self->x[i]);
        if (key < least || i == 0) {
            least = key;
            self->extreme[0] = i + 1;
        }
        if (key > most || i == 0) {
            most = key;
            self->extreme[1] = i + 1;
        }
    }
}

/* The buckets of x itself, with each one's start. */
static void bucket_rows(const covariate *self, buckets *spread) {
    uint64_t least = key_of(self->x[self->extreme[0] - 1]);
    open_buckets(spread, least, key_of(self->x[self->extreme[1] - 1]), self->n);
    int shift = spread->shift;
    for (int i = 0, n = self->n; i < n; i++) {
        spread->ends[((key_of(self->x[i]) - least) >> shift) + 1]++;
    }
    start_buckets(spread);
}

/* As sort_keys, but straight from x, so that only a bucket's worth of `spare` is ever touched. */
static void find_by_sorting(covariate *self) {
    const double *x = self->x;
    uint64_t *keys = self->keys;
    int n = self->n;
    buckets spread;
    bucket_rows(self, &spread);
    uint64_t least = spread.least;
    int shift = spread.shift;
    for (int i = 0; i < n; i++) {
        uint64_t key = key_of(x[i]);
        keys[spread.ends[(key - least) >> shift]++] = key;
    }
    sort_buckets(&spread, keys, self->spare);
    int count = 1;
    for (int i = 1; i < n; i++) {
        count += keys[i] != keys[i - 1];
    }
    self->count = count;
}

static int *slot_of(hash_table *table, uint64_t key) {
    uint64_t slot = (key ^ key >> 32) * UINT64_C(0x9E3779B97F4A7C15) >> (64 - SLOT_BITS);
    while (table->places[slot] && table->seen[table->places[slot] - 1] != key) {
        slot = (slot + 1) % SLOTS;
    }
    return &table->places[slot];
}

/* False if there are too many values. The index is left in the order of first sight. */
static bool find_by_hashing(covariate *self) {
    hash_table *table = self->table;
    memset(table->places, 0, sizeof table->places);
    int count = 0;
    for (int i = 0; i < self->n; i++) {
        uint64_t key = key_of(self->x[i]);
        int *slot = slot_of(table, key);
        if (!*slot) {
            if (count == MOST_HASHED) {
                return false;
            }
            table->counts[count] = 0;
            table->seen[count++] = key;
            *slot = count;
        }
        int place = *slot - 1;
        self->index[i] = place;
        table->counts[place]++;
    }
    memcpy(self->keys, table->seen, (size_t)count * sizeof *self->keys);
    sort_keys(self->keys, count, self->spare);
    self->count = count;
    return true;
}

static void find_distinct(void *covariates, int64_t task, int worker) {
    (void)worker;
    covariate *self = (covariate *)covariates + task;
    find_extremes(self);
    self->is_indexed = find_by_hashing(self);
    if (!self->is_indexed) {
        find_by_sorting(self);
    }
}

static void write_hashed(covariate *self) {
    hash_table *table = self->table;
    for (int rank = 0, below = 0; rank < self->count; rank++) {
        int place = *slot_of(table, self->keys[rank]) - 1;
        table->ranks[place] = rank;
        self->values[rank] = value_of(self->keys[rank]);
        self->counts[rank] = table->counts[place];
        self->median = below <= median_rank(self->n) ? self->values[rank] : self->median;
        below += table->counts[place];
    }
    for (int i = 0; i < self->n; i++) {
        self->index[i] = table->ranks[self->index[i]];
    }
}

static void write_sorted(covariate *self) {
    const uint64_t *keys = self->keys;
    int n = self->n;
    self->median = value_of(keys[median_rank(n)]);
    for (int i = 0, next = 0, rank = 0; i < n; i = next, rank++) {
        while (next < n && keys[next] == keys[i]) {
            next++;
        }
        self->values[rank] = value_of(keys[i]);
        self->counts[rank] = next - i;
    }
}

static void write_distinct(void *covariates, int64_t task, int worker) {
    (void)worker;
    covariate *self = (covariate *)covariates + task;
    (self->is_indexed ? write_hashed : write_sorted)(self);
    double least_gap = R_PosInf;
    for (int k = 1; k < self->count; k++) {
        double gap = self->values[k] - self->values[k - 1];
        least_gap = gap < least_gap ? gap : least_gap;
    }
    self->least_gap = least_gap;
}

/* R allocates the results between the two stages, once their lengths are known. */
static void find_batch(covariate *batch, int count, SEXP vectors, R_xlen_t first, SEXP results) {
    SEXP indexes = PROTECT(Rf_allocVector(VECSXP, count));
    for (int k = 0; k < count; k++) {
        SEXP x = VECTOR_ELT(vectors, first + k);
        batch[k].x = REAL_RO(x);
        batch[k].n = LENGTH(x);
        batch[k].index = INTEGER(SET_VECTOR_ELT(indexes, k, Rf_allocVector(INTSXP, LENGTH(x))));
    }
    gn_parallel_for(count, count, find_distinct, batch);
    for (int k = 0; k < count; k++) {
        covariate *found = &batch[k];
        SEXP result = SET_VECTOR_ELT(results, first + k, gnr_list(6));
        found->values = REAL(gnr_put(result, "values", Rf_allocVector(REALSXP, found->count)));
        found->counts = INTEGER(gnr_put(result, "counts", Rf_allocVector(INTSXP, found->count)));
        gnr_put(result, "index", found->is_indexed ? VECTOR_ELT(indexes, k) : R_NilValue);
        gnr_put(result, "extreme_rows", gnr_counts(found->extreme, 2));
    }
    gn_parallel_for(count, count, write_distinct, batch);
    for (int k = 0; k < count; k++) {
        gnr_put(VECTOR_ELT(results, first + k), "median", Rf_ScalarReal(batch[k].median));
        gnr_put(VECTOR_ELT(results, first + k), "least_gap", Rf_ScalarReal(batch[k].least_gap));
    }
    UNPROTECT(1);
}

SEXP gnr_distinct(SEXP vectors) {
    R_xlen_t count = XLENGTH(vectors);
    size_t longest = 0;
    for (R_xlen_t k = 0; k < count; k++) {
        size_t n = (size_t)LENGTH(VECTOR_ELT(vectors, k));
        longest = n > longest ? n : longest;
    }
    int threads = gnr_threads();
    int width = count < threads ? (int)count : threads;
    covariate *batch = (void *)R_alloc((size_t)width, sizeof *batch);
    for (int k = 0; k < width; k++) {
        batch[k] = (covariate){.keys = (void *)R_alloc(longest, sizeof(uint64_t)),
                               .spare = (void *)R_alloc(longest, sizeof(uint64_t)),
                               .table = (void *)R_alloc(1, sizeof(hash_table))};
    }
    SEXP results = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t first = 0; first < count; first += width) {
        find_batch(batch, count - first < width ? (int)(count - first) : width, vectors, first,
                   results);
    }
    UNPROTECT(1);
    return results;
}

/* Sorts only the bucket that has the median. */
static void find_summary(void *covariates, int64_t task, int worker) {
    (void)worker;
    covariate *self = (covariate *)covariates + task;
    find_extremes(self);
    buckets spread;
    bucket_rows(self, &spread);
    int rank = median_rank(self->n);
    int bucket = spread.count - 1;
    while (spread.ends[bucket] > rank) {
        bucket--;
    }
    int count = 0;
    for (int i = 0, n = self->n; i < n; i++) {
        uint64_t key = key_of(self->x[i]);
        self->keys[count] = key;
        count += (key - spread.least) >> spread.shift == (uint64_t)bucket;
    }
    sort_keys(self->keys, count, self->spare);
    self->values[0] = self->x[self->extreme[0] - 1];
    self->values[1] = value_of(self->keys[rank - spread.ends[bucket]]);
    self->values[2] = self->x[self->extreme[1] - 1];
}

SEXP gnr_summaries(SEXP vectors) {
    R_xlen_t count = XLENGTH(vectors);
    covariate *covariates = (void *)R_alloc((size_t)count, sizeof *covariates);
    SEXP results = PROTECT(Rf_allocVector(VECSXP, count));
    for (R_xlen_t k = 0; k < count; k++) {
        SEXP x = VECTOR_ELT(vectors, k);
        size_t n = (size_t)LENGTH(x);
        SEXP result = SET_VECTOR_ELT(results, k, Rf_allocVector(REALSXP, 3));
        covariates[k] = (covariate){.x = REAL_RO(x),
                                    .n = LENGTH(x),
                                    .keys = (void *)R_alloc(n, sizeof(uint64_t)),
                                    .spare = (void *)R_alloc(n, sizeof(uint64_t)),
                                    .values = REAL(result)};
    }
    gn_parallel_for(gnr_threads(), count, find_summary, covariates);
    UNPROTECT(1);
    return results;
}

SEXP gnr_regrouping(SEXP index, SEXP other, SEXP groups) {
    const int *own = INTEGER_RO(index);
    const int *others = INTEGER_RO(other);
    SEXP result = Rf_allocVector(INTSXP, Rf_asInteger(groups));
    int *places = INTEGER(result);
    memset(places, 0, (size_t)LENGTH(result) * sizeof *places);
    for (int i = 0, n = LENGTH(index); i < n; i++) {
        int *place = &places[others[i]];
        if (*place != own[i] + 1) {
            if (*place) {
                return R_NilValue;
            }
            *place = own[i] + 1;
        }
    }
    return result;
}
