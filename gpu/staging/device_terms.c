#include "gpu/staging/device_terms.h"

#include "gpu/staging/transfer.h"

enum { ALIGNMENT = 256 };

/* One walk over the arrays, which gives each the same place whatever else it does. */
typedef struct layout {
    const gn_terms *terms;
    char *block;
    int64_t used;
    gn_lease *uploads; /* or NULL */
    gn_terms *placed;  /* a copy to fill in, or NULL */
} layout;

static gamnum_view place_matrix(layout *walk, gamnum_view host) {
    if (!gn_present(host)) {
        return host;
    }
    gamnum_view device =
        gamnum_on_device(gn_packed_like(host, walk->block ? walk->block + walk->used : NULL));
    walk->used += gn_round_up(gn_bytes(host), ALIGNMENT);
    if (walk->uploads && gn_elements(host) > 0) {
        gn_upload(walk->uploads,
                  &(gn_transfer){gn_normalized(host), gn_normalized(device), GN_ALL, NULL}, 1);
    }
    return device;
}

/* Transfers move bits unchanged, so any array can travel as floats. */
static const void *place_array(layout *walk, const void *host, int64_t count, size_t size) {
    return place_matrix(
               walk, gamnum_batch(GAMNUM_F32, host, count * (int64_t)(size / sizeof(float)), 1, 1))
        .data;
}

/* The first margin of the design with this one's index, which the plan knows by its address. */
static bool find_twin(const gn_terms *terms, const gn_term *owner, const gn_margin *margin,
                      int64_t *t, int64_t *m) {
    for (*t = 0; margin->index; ++*t) {
        const gn_term *term = &terms->terms[*t];
        for (*m = 0; *m < term->margin_count; ++*m) {
            if (term->margins[*m].index == margin->index && term->summands == owner->summands) {
                return &term->margins[*m] != margin;
            }
        }
    }
    return false;
}

static gn_margin place_margin(layout *walk, const gn_term *term, const gn_margin *host) {
    gn_margin margin = *host;
    int64_t rows = walk->terms->rows;
    int64_t entries = host->starts ? host->starts[rows] : rows * term->summands;
    margin.table = host->kind == GAMNUM_MARGIN_DENSE
                       ? place_matrix(walk, host->table)
                       : gamnum_transposed(place_matrix(walk, gamnum_transposed(host->table)));
    int64_t t = 0;
    int64_t m = 0;
    if (!find_twin(walk->terms, term, host, &t, &m)) {
        margin.index = place_array(walk, host->index, entries, sizeof *host->index);
        margin.x = place_array(walk, host->x, entries, sizeof *host->x);
        margin.intervals =
            place_array(walk, host->intervals, host->levels - 3, sizeof *host->intervals);
        margin.starts = place_array(walk, host->starts, rows + 1, sizeof *host->starts);
    } else if (walk->placed) {
        const gn_margin *twin = &walk->placed->terms[t].margins[m];
        margin.index = twin->index;
        margin.x = twin->x;
        margin.intervals = twin->intervals;
    }
    return margin;
}

static int64_t lay_out(layout walk) {
    for (int64_t t = 0; t < walk.terms->count; t++) {
        const gn_term *term = &walk.terms->terms[t];
        gn_term unused;
        gn_term *placed = walk.placed ? &walk.placed->terms[t] : &unused;
        *placed = *term;
        placed->by =
            place_array(&walk, term->by, walk.terms->rows * term->summands, sizeof *term->by);
        placed->constraint = place_matrix(&walk, term->constraint);
        for (int64_t m = 0; m < term->margin_count; m++) {
            placed->margins[m] = place_margin(&walk, term, &term->margins[m]);
        }
    }
    return walk.used;
}

int64_t gn_device_terms_bytes(const gn_terms *terms) {
    return gn_max(lay_out((layout){.terms = terms}), ALIGNMENT);
}

void gn_upload_terms(gn_lease *lease, const gn_terms *terms, void *block) {
    lay_out((layout){.terms = terms, .block = block, .uploads = lease});
}

const gn_terms *gn_terms_on_device(gn_lease *lease, const gn_terms *terms, void *block) {
    gn_terms *placed = gn_host_scratch(lease, sizeof *placed);
    gn_term *list = gn_host_scratch(lease, terms->count * (int64_t)sizeof *list);
    if (!gn_lease_ok(lease)) {
        return NULL;
    }
    *placed = *terms;
    placed->terms = list;
    lay_out((layout){.terms = terms, .block = block, .placed = placed});
    return placed;
}
