/* The one context behind the R functions, its options, and the way out to R's console and errors.
 */
#include "glue.h"

#include "base/text.h"
#include "src/calibrate/calibration_file.h"
#include "src/context/log.h"

#include <R_ext/Print.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { OPTION_SIZE = 128 };

/* Never freed: freeing a context calls CUDA, which is not safe while the process ends. */
static gamnum_context *session;
static pthread_t main_thread;

static SEXP option_symbol(const gamnum_option *option) {
    char name[OPTION_SIZE] = "gamnum.";
    return Rf_install(strncat(name, option->name, sizeof name - sizeof "gamnum."));
}

/* Once the symbols exist, reading the options allocates nothing, and so raises no R error. */
void gnr_start(void) {
    main_thread = pthread_self();
    for (int index = 0; gamnum_option_at(index); index++) {
        option_symbol(gamnum_option_at(index));
    }
}

static bool may_call_r(void) { return pthread_equal(pthread_self(), main_thread); }

static void print_on_console(void *line) { REprintf("%s\n", (const char *)line); }

/* R CMD check allows no stderr. One write keeps the lines of several threads apart. */
static void print_past_console(const char *line) {
    unsigned length = (unsigned)strlen(line) + 1;
    char *text = malloc(length + 1);
    if (text) {
        gn_format(text, length + 1, "%s\n", line);
        (void)!write(STDERR_FILENO, text, length);
    }
    free(text);
}

/* A diverted console can raise an error, and a client package may call from any thread. */
void gn_print_line(const char *line) {
    if (may_call_r()) {
        R_ToplevelExec(print_on_console, (void *)line);
    } else {
        print_past_console(line);
    }
}

static __attribute__((noreturn)) void raise_error(const char *class_name, const char *message,
                                                  const gamnum_error *error) {
    SEXP fields = PROTECT(gnr_list(4));
    gnr_put(fields, "class", Rf_mkString(class_name));
    gnr_put(fields, "message", Rf_mkString(message));
    gnr_put(fields, "operand", *error->operand ? Rf_mkString(error->operand) : R_NilValue);
    gnr_put(fields, "row", error->row > 0 ? gnr_counts(&error->row, 1) : R_NilValue);
    SEXP call = PROTECT(Rf_lang2(Rf_install("abort_from_library"), fields));
    Rf_eval(call, PROTECT(gnr_namespace()));
    Rf_error("%s", message);
}

void gnr_abort(const char *class_name, const char *message) {
    raise_error(class_name, message, &(gamnum_error){.operand = ""});
}

void gnr_check(gamnum_context *context, gamnum_status status) {
    if (status != GAMNUM_OK) {
        raise_error(gamnum_status_name(status), gamnum_message(context),
                    gamnum_last_error(context));
    }
}

/* R's option gamnum.NAME as text, else the variable, else NULL. */
static const char *option_text(const gamnum_option *option, char text[OPTION_SIZE]) {
    SEXP value = Rf_GetOption1(option_symbol(option));
    if (Rf_isNull(value)) {
        const char *variable = getenv(option->variable);
        return variable && *variable ? variable : NULL;
    }
    if (Rf_isString(value) && XLENGTH(value) == 1) {
        return CHAR(STRING_ELT(value, 0));
    }
    if (!Rf_isReal(value) && !Rf_isInteger(value)) {
        return Rf_type2char((SEXPTYPE)TYPEOF(value));
    }
    text[0] = '\0';
    for (R_xlen_t i = 0; i < XLENGTH(value) && i < OPTION_SIZE; i++) {
        gn_append(text, OPTION_SIZE, "%s%.15g", i ? "," : "",
                  Rf_isReal(value) ? REAL_ELT(value, i) : INTEGER_ELT(value, i));
    }
    return text;
}

/* NULL, or the first option that is invalid. */
static const gamnum_option *follow_options(gamnum_context *context) {
    const gamnum_option *option = NULL;
    for (int index = 0; (option = gamnum_option_at(index)); index++) {
        char text[OPTION_SIZE];
        if (gamnum_set_option(context, option->name, option_text(option, text)) != GAMNUM_OK) {
            break;
        }
    }
    return option;
}

gamnum_context *gnr_session(void) {
    if (!session) {
        /* An invalid variable is reported below, unless an option overrides it. */
        gamnum_context_create(&session);
        gnr_check(session, session ? GAMNUM_OK : GAMNUM_OUT_OF_MEMORY);
        gamnum_set_log(session, gnr_record_route, NULL);
    }
    const gamnum_option *invalid = follow_options(session);
    if (invalid) {
        char message[4 * OPTION_SIZE];
        gn_format(message, sizeof message, "%s: see options(gamnum.%s) and the variable %s",
                  gamnum_message(session), invalid->name, invalid->variable);
        gnr_abort("invalid_argument", message);
    }
    return session;
}

gamnum_status gnr_client_context(gamnum_context **context) {
    gamnum_status status = gamnum_context_create(context);
    if (!context || !*context || !may_call_r()) {
        return status;
    }
    return follow_options(*context) ? GAMNUM_INVALID_ARGUMENT : GAMNUM_OK;
}

SEXP gnr_options(void) {
    static const char *const columns[] = {"name", "value", "default", "variable", "help"};
    enum { COLUMNS = sizeof columns / sizeof *columns };
    gamnum_context *context = gnr_session();
    int count = 0;
    while (gamnum_option_at(count)) {
        count++;
    }
    SEXP table = PROTECT(gnr_list(COLUMNS));
    for (int column = 0; column < COLUMNS; column++) {
        SEXP cells = gnr_put(table, columns[column], Rf_allocVector(STRSXP, count));
        for (int index = 0; index < count; index++) {
            const gamnum_option *option = gamnum_option_at(index);
            const char *row[] = {option->name, gamnum_get_option(context, option->name),
                                 option->default_value, option->variable, option->help};
            SET_STRING_ELT(cells, index, Rf_mkChar(row[column]));
        }
    }
    UNPROTECT(1);
    return table;
}

SEXP gnr_doctor(void) {
    gamnum_context *context = gnr_session();
    const char *report = NULL;
    gnr_check(context, gamnum_doctor(context, &report));
    return Rf_mkString(report);
}

SEXP gnr_set_calibration_folder(SEXP folder) {
    gn_calibration_set_folder(Rf_translateChar(Rf_asChar(folder)));
    return R_NilValue;
}

SEXP gnr_calibrate(void) {
    gamnum_context *context = gnr_session();
    gnr_check(context, gamnum_calibrate(context));
    return R_NilValue;
}

SEXP gnr_warm_up(void) {
    gamnum_context *context = gnr_session();
    gnr_check(context, gamnum_warm_up(context));
    return R_NilValue;
}
