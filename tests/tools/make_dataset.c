/* Writes a synthetic dataset, for tests that drive the command line. */
#include "support/synthetic.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse_count(const char *text, long most, int *count) {
    char *end;
    const long value = strtol(text, &end, 10);
    *count = (int)value;
    return !*end && value >= 1 && value <= most;
}

int main(int argc, char **argv) {
    synthetic_options options = {0};
    options.joined = argc == 5 && strcmp(argv[4], "joined") == 0;
    options.geometry = argc == 5 && strcmp(argv[4], "solid") == 0;
    options.moved = options.geometry || (argc == 5 && strcmp(argv[4], "moved") == 0);
    if (argc != 4 + options.joined + options.moved ||
        !parse_count(argv[2], 10000, &options.count) || !parse_count(argv[3], 256, &options.grid)) {
        fprintf(stderr, "usage: make_dataset FOLDER COUNT GRID [joined|moved|solid]\n"
                        "COUNT is 1 to 10000 fields, and GRID 1 to 256 voxels along each edge\n");
        return 2;
    }
    rfnn_error error;
    if (!synthetic_dataset_write(argv[1], &options, &error)) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    return 0;
}
