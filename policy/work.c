#include "policy/work.h"

#include "base/terms/terms.h"

static double bytes_moved(gamnum_view view, const gn_operand_rule *rule) {
    double fraction =
        rule->flags & GN_TRIANGLE && view.cols > 1 ? 0.5 + 0.5 / (double)view.rows : 1;
    return fraction * (double)gn_bytes(view);
}

static gn_term_work work_on_terms(const gn_job *job) {
    const gn_terms *terms = job->terms;
    bool variances = job->op->id == GN_OP_DESIGN_VARIANCES;
    bool pass = job->op->id == GN_OP_PIRLS_PASS;
    double vectors = pass ? 2 : variances ? 0 : (double)job->k;
    double count = (double)terms->count;
    double cols = (double)terms->cols;
    gn_term_work work = {.numbers = (1 + vectors) * terms->row_length,
                         .formulas = pass,
                         .maps = vectors * count,
                         .results = vectors * cols};
    if (variances || gn_present(job->operand[GN_DESIGN_GRAM])) {
        work.pairs = count * (count + 1) / 2;
        work.products = terms->row_length * terms->row_length / 2;
        work.maps += work.pairs;
        work.results += cols * cols;
    }
    return work;
}

/* Returns the bytes that stand for X on the way to a device. */
static double count_terms(const gn_job *job, gn_work *work) {
    const gn_cache *cache = job->cache[0];
    bool compact = gn_job_is_compact(job);
    if (compact) {
        work->on_terms = work_on_terms(job);
    }
    if (compact && cache && !cache->too_large) {
        return job->terms->bytes;
    }
    double bytes = (double)gn_bytes(job->operand[0]);
    work->expanded_bytes = cache && gn_present(cache->copy) ? 0 : bytes;
    return bytes;
}

gn_work gn_work_of(const gn_job *job) {
    gn_work work = {.op = job->op,
                    .type = job->type,
                    .m = job->m,
                    .n = job->n,
                    .count = job->count,
                    .flops = job->op->flops(job),
                    .expected_uses = 1,
                    .on_device = gn_job_uses_device_memory(job)};
    for (int role = 0; role < GN_MAX_OPERANDS; role++) {
        const gn_operand_rule *rule = &job->op->operand[role];
        const gn_cache *cache = job->cache[role];
        gamnum_view view = job->operand[role];
        if (!gn_present(view) || gn_on_device(view)) {
            continue;
        }
        double bytes = role == 0 && job->terms ? count_terms(job, &work) : bytes_moved(view, rule);
        if (cache && gn_present(cache->copy)) {
            work.on_device |= role == 0;
        } else if (rule->flags & GN_OUT) {
            work.bytes_from_device += bytes;
        } else {
            work.bytes_to_device += bytes;
            if (cache && !cache->too_large && cache->expected_uses > 1) {
                work.reusable_bytes += bytes;
                work.expected_uses = cache->expected_uses;
            }
        }
    }
    return work;
}
