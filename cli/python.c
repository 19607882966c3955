/* What is left to Python: tuning, feeding a tracker, and reading PyTorch's pickles. */
#include "cli.h"

#include <errno.h>
#include <sys/wait.h>
#include <unistd.h>

/* Commands for the shell are constants, and take every path from the environment. -P keeps the
 * working folder, which may hold another radfield3dnn, off Python's path. */
#define PYTHON "exec \"${RFNN_PYTHON:-python3}\" -P "
#define NO_PACKAGE                                                                                 \
    "%s: it does not start, or there is no package radfield3dnn in it; pip install that there, "   \
    "or name another Python in RFNN_PYTHON"

static const char *python(void) {
    const char *named = getenv("RFNN_PYTHON");
    return named && *named ? named : "python3";
}

static bool has_package(void) {
    FILE *process = popen("exec 2>/dev/null; " PYTHON "-c 'import radfield3dnn' >&2", "we");
    return process && pclose(process) == 0;
}

void become_tuner(const char *const *options, size_t count) {
    if (!has_package())
        fail("--task tune: " NO_PACKAGE, python());
    const char *arguments[64] = {python(), "-P", "-m", "radfield3dnn.tuning"};
    for (size_t i = 0, used = 4; i + 1 < count; i += 2)
        if (options[i + 1]) {
            arguments[used++] = options[i];
            arguments[used++] = options[i + 1];
        }
    execvp(arguments[0], (char **)arguments);
    fail("%s: cannot start it for --task tune: %s", python(), strerror(errno));
}

/* The tracker's process follows the run's files until its input ends. Nothing is ever written to
 * this pipe, so a failure of the tracker cannot harm the training. */
static FILE *tracker;

static void end_tracker(void) {
    pclose(tracker);
}

void start_tracker(const char *run_folder, const char *settings) {
    if (!has_package()) {
        note("for the tracker, " NO_PACKAGE "; training goes on without", python());
        return;
    }
    if (setenv("RFNN_TRACKER", settings, 1) == 0 && setenv("RFNN_RUN_FOLDER", run_folder, 1) == 0)
        tracker =
            popen(PYTHON "-m radfield3dnn.trackers --follow -- \"$RFNN_RUN_FOLDER\" >&2", "we");
    if (tracker)
        atexit(end_tracker);
    else
        note("cannot start the tracker: %s; training goes on without", strerror(errno));
}

/* The script is part of the command, so any Python will do. -I and -S keep all but its own library
 * out, and leave the script's one message as the only thing on the standard error. */
char *read_torch_checkpoint(const char *path, size_t *bytes) {
    static const unsigned char script[] = {
#include "convert_checkpoint.inc"
        0};
    char *output = NULL, part[1 << 16];
    FILE *memory = open_memstream(&output, bytes), *process = NULL;
    if (memory && setenv("RFNN_SCRIPT", (const char *)script, 1) == 0 &&
        setenv("RFNN_CHECKPOINT", path, 1) == 0)
        process = popen(
            "exec 2>&1; " PYTHON "-I -S -c \"$RFNN_SCRIPT\" -o - -- \"$RFNN_CHECKPOINT\"", "re");
    if (!process)
        fail("%s: cannot start Python to read it: %s", path, strerror(errno));
    bool kept = true;
    for (size_t got; kept && (got = fread(part, 1, sizeof part, process)) > 0;)
        kept = fwrite(part, 1, got, memory) == got;
    const int status = pclose(process);
    if (fclose(memory) != 0 || !kept)
        fail("%s: out of memory", path);
    if (status == 0)
        return output;
    if (WIFEXITED(status) && WEXITSTATUS(status) == 1)
        fail("%.*s", (int)strcspn(output, "\n"), output);
    fail("%s: %s did not read it; that needs Python 3.11 or later, which RFNN_PYTHON may name",
         path, python());
}
