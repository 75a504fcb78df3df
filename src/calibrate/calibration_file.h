/* Reading and writing the calibration file. */
#ifndef GN_CALIBRATE_CALIBRATION_FILE_H
#define GN_CALIBRATE_CALIBRATION_FILE_H

#include "base/system/files.h"
#include "src/context/context.h"

/* A host with a folder of its own names it before it makes a context; on Windows, in UTF-8. The
 * file is then saved there. One in the usual folder is still read while that has none. */
void gn_calibration_set_folder(const char *folder);

/* In the host's folder, unless there is none or `usual` is set. False where the user has no folder
 * for settings. */
bool gn_calibration_path(bool usual, char path[GN_PATH_SIZE]);

/* A file that is missing is no calibration; one that is damaged has a defect. */
void gn_calibration_read(gamnum_context *context, gn_saved_calibration *saved);

/* Replaces the file in one step, so that a reader sees the old one or the new one. */
gamnum_status gn_calibration_write(gamnum_context *context, const gn_saved_calibration *saved);

/* Fills a sample's work from its shape. For a fit, `count` is its passes over X. */
bool gn_sample_work(gamnum_context *context, const char *op, int64_t rows, int64_t cols,
                    int64_t count, gn_work *work);

#endif
