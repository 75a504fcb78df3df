libcore_la_SOURCES += src/calibrate/calibrate.c src/calibrate/calibrate.h
libcore_la_SOURCES += src/calibrate/calibration_file.c src/calibrate/calibration_file.h
libcore_la_SOURCES += src/calibrate/doctor.c
libcore_la_SOURCES += src/calibrate/new_context.c

libcore_la_SOURCES += src/context/context.c src/context/context.h
libcore_la_SOURCES += src/context/log.c src/context/log.h
libcore_la_SOURCES += src/context/options.c src/context/options.h
libcore_la_SOURCES += src/context/saved_calibration.c src/context/saved_calibration.h

libcore_la_SOURCES += src/design/checks.c
libcore_la_SOURCES += src/design/design.c src/design/design.h
libcore_la_SOURCES += src/design/margins.c src/design/margins.h
libcore_la_SOURCES += src/design/products.c
libcore_la_SOURCES += src/design/shards.c
libcore_la_SOURCES += src/design/terms.c

libcore_la_SOURCES += src/fit/augmented_qr.c src/fit/augmented_qr.h
libcore_la_SOURCES += src/fit/hat.c src/fit/hat.h
libcore_la_SOURCES += src/fit/model.c src/fit/model.h
libcore_la_SOURCES += src/fit/pass.c src/fit/pass.h
libcore_la_SOURCES += src/fit/penalty.c src/fit/penalty.h
libcore_la_SOURCES += src/fit/penalty_blocks.c
libcore_la_SOURCES += src/fit/penalty_root.c src/fit/penalty_root.h
libcore_la_SOURCES += src/fit/row_values.c
libcore_la_SOURCES += src/fit/thetas.c src/fit/thetas.h
libcore_la_SOURCES += src/fit/vectors.h

libcore_la_SOURCES += src/fit/arrow/expand.c src/fit/arrow/expand.h
libcore_la_SOURCES += src/fit/arrow/factored.c src/fit/arrow/factored.h
libcore_la_SOURCES += src/fit/arrow/inverse.c src/fit/arrow/inverse.h
libcore_la_SOURCES += src/fit/arrow/rows.c src/fit/arrow/rows.h
libcore_la_SOURCES += src/fit/arrow/shape.c src/fit/arrow/shape.h
libcore_la_SOURCES += src/fit/arrow/sweep.c src/fit/arrow/sweep.h
libcore_la_SOURCES += src/fit/arrow/variances.c

libcore_la_SOURCES += src/fit/elimination/careful.c src/fit/elimination/careful.h
libcore_la_SOURCES += src/fit/elimination/choice.c src/fit/elimination/choice.h
libcore_la_SOURCES += src/fit/elimination/factor.c src/fit/elimination/factor.h
libcore_la_SOURCES += src/fit/elimination/layout.c src/fit/elimination/layout.h
libcore_la_SOURCES += src/fit/elimination/pieces.c
libcore_la_SOURCES += src/fit/elimination/products.c src/fit/elimination/products.h
libcore_la_SOURCES += src/fit/elimination/sorted_terms.c src/fit/elimination/sorted_terms.h
libcore_la_SOURCES += src/fit/elimination/traces.c src/fit/elimination/traces.h

libcore_la_SOURCES += src/fit/family/custom_pass.c src/fit/family/custom_pass.h
libcore_la_SOURCES += src/fit/family/rows.c src/fit/family/rows.h
libcore_la_SOURCES += src/fit/family/saturated_total.c src/fit/family/saturated_total.h

libcore_la_SOURCES += src/fit/inference/many_tests.c
libcore_la_SOURCES += src/fit/inference/mixture.c src/fit/inference/mixture.h
libcore_la_SOURCES += src/fit/inference/small.c src/fit/inference/small.h
libcore_la_SOURCES += src/fit/inference/term_tests.c src/fit/inference/term_tests.h

libcore_la_SOURCES += src/fit/laplace/exact_hessian.c src/fit/laplace/exact_hessian.h
libcore_la_SOURCES += src/fit/laplace/laplace.c src/fit/laplace/laplace.h
libcore_la_SOURCES += src/fit/laplace/laplace_criterion.c src/fit/laplace/laplace_criterion.h
libcore_la_SOURCES += src/fit/laplace/penalty_logdet.c src/fit/laplace/penalty_logdet.h
libcore_la_SOURCES += src/fit/laplace/scale_profile.c src/fit/laplace/scale_profile.h
libcore_la_SOURCES += src/fit/laplace/unpenalized.c src/fit/laplace/unpenalized.h
libcore_la_SOURCES += src/fit/laplace/working_model.c src/fit/laplace/working_model.h

libcore_la_SOURCES += src/fit/many/basis.c src/fit/many/basis.h
libcore_la_SOURCES += src/fit/many/batch.c src/fit/many/batch.h
libcore_la_SOURCES += src/fit/many/call.c src/fit/many/call.h
libcore_la_SOURCES += src/fit/many/careful.c src/fit/many/careful.h
libcore_la_SOURCES += src/fit/many/fits.c src/fit/many/fits.h
libcore_la_SOURCES += src/fit/many/pirls_many.c
libcore_la_SOURCES += src/fit/many/reml_many.c
libcore_la_SOURCES += src/fit/many/responses.c src/fit/many/responses.h

libcore_la_SOURCES += src/fit/overlap/components.c src/fit/overlap/components.h
libcore_la_SOURCES += src/fit/overlap/general_sum.c src/fit/overlap/general_sum.h
libcore_la_SOURCES += src/fit/overlap/graded_qr.c src/fit/overlap/graded_qr.h
libcore_la_SOURCES += src/fit/overlap/kronecker_sum.c src/fit/overlap/kronecker_sum.h
libcore_la_SOURCES += src/fit/overlap/null_space.c src/fit/overlap/null_space.h
libcore_la_SOURCES += src/fit/overlap/overlap.h

libcore_la_SOURCES += src/fit/pirls/descent.c src/fit/pirls/descent.h
libcore_la_SOURCES += src/fit/pirls/fitter.c src/fit/pirls/fitter.h
libcore_la_SOURCES += src/fit/pirls/pirls.c src/fit/pirls/pirls.h
libcore_la_SOURCES += src/fit/pirls/result.c src/fit/pirls/result.h

libcore_la_SOURCES += src/fit/prediction/prediction_criterion.c src/fit/prediction/prediction_criterion.h
libcore_la_SOURCES += src/fit/prediction/prediction_error.c src/fit/prediction/prediction_error.h
libcore_la_SOURCES += src/fit/prediction/working_error.c src/fit/prediction/working_error.h

libcore_la_SOURCES += src/fit/search/complement.c src/fit/search/complement.h
libcore_la_SOURCES += src/fit/search/criterion.h
libcore_la_SOURCES += src/fit/search/movers.c src/fit/search/movers.h
libcore_la_SOURCES += src/fit/search/parameters.c src/fit/search/parameters.h
libcore_la_SOURCES += src/fit/search/pulls.c src/fit/search/pulls.h
libcore_la_SOURCES += src/fit/search/rounding.c src/fit/search/rounding.h
libcore_la_SOURCES += src/fit/search/scan.c src/fit/search/scan.h
libcore_la_SOURCES += src/fit/search/search.c src/fit/search/search.h

libcore_la_SOURCES += src/fit/smoothing/reml.c
libcore_la_SOURCES += src/fit/smoothing/reml_at.c
libcore_la_SOURCES += src/fit/smoothing/restarts.c src/fit/smoothing/restarts.h
libcore_la_SOURCES += src/fit/smoothing/scorer.c src/fit/smoothing/scorer.h
libcore_la_SOURCES += src/fit/smoothing/selection.c src/fit/smoothing/selection.h
libcore_la_SOURCES += src/fit/smoothing/start.c src/fit/smoothing/start.h

libcore_la_SOURCES += src/fit/solver/arrow_method.c src/fit/solver/arrow_method.h
libcore_la_SOURCES += src/fit/solver/arrow_result.c
libcore_la_SOURCES += src/fit/solver/method.c src/fit/solver/method.h
libcore_la_SOURCES += src/fit/solver/newton_step.c
libcore_la_SOURCES += src/fit/solver/normal.c src/fit/solver/normal.h
libcore_la_SOURCES += src/fit/solver/normal_inverse.c src/fit/solver/normal_inverse.h
libcore_la_SOURCES += src/fit/solver/normal_method.c
libcore_la_SOURCES += src/fit/solver/qr_method.c
libcore_la_SOURCES += src/fit/solver/results.h
libcore_la_SOURCES += src/fit/solver/solver.c src/fit/solver/solver.h

libcore_la_SOURCES += src/route/device_split.c src/route/device_split.h
libcore_la_SOURCES += src/route/devices.c src/route/devices.h
libcore_la_SOURCES += src/route/explain.c src/route/explain.h
libcore_la_SOURCES += src/route/host_run.c src/route/host_run.h
libcore_la_SOURCES += src/route/ops.c src/route/ops.h
libcore_la_SOURCES += src/route/plan.c src/route/plan.h
libcore_la_SOURCES += src/route/ragged.c src/route/ragged.h
libcore_la_SOURCES += src/route/router.c src/route/router.h
libcore_la_SOURCES += src/route/validate.c src/route/validate.h

libcore_la_SOURCES += src/route/ops/cholesky.c
libcore_la_SOURCES += src/route/ops/design.c
libcore_la_SOURCES += src/route/ops/eigen.c
libcore_la_SOURCES += src/route/ops/hessian.c
libcore_la_SOURCES += src/route/ops/qr.c
