#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static bool map_descriptor(int descriptor, const char *path, rfnn_bytes *bytes, rfnn_error *error) {
    struct stat status;
    if (fstat(descriptor, &status) != 0)
        return RFNN_FAIL_SYSTEM(error, path, "read", errno);
    if (!S_ISREG(status.st_mode))
        return RFNN_FAIL(error, RFNN_ERROR_IO, "%s: is %s, not a regular file", path,
                         S_ISDIR(status.st_mode) ? "a folder" : "a pipe or device");
    const size_t size = (size_t)status.st_size;
    const void *data = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, descriptor, 0) : "";
    if (data == MAP_FAILED)
        return RFNN_FAIL_SYSTEM(error, path, "map", errno);
    *bytes = (rfnn_bytes){data, size};
    return true;
}

bool rfnn_file_map(const char *path, rfnn_bytes *bytes, rfnn_error *error) {
    /* Without O_NONBLOCK, opening a named pipe would wait for its writer. */
    const int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return RFNN_FAIL_SYSTEM(error, path, "open", errno);
    const bool mapped = map_descriptor(descriptor, path, bytes, error);
    close(descriptor);
    return mapped;
}

void rfnn_file_unmap(rfnn_bytes *bytes) {
    if (bytes->size)
        munmap((void *)bytes->data, bytes->size);
    *bytes = (rfnn_bytes){0};
}

bool rfnn_writer_open(const char *path, rfnn_writer *writer, rfnn_error *error) {
    struct stat status; /* renaming onto /dev/null or a pipe would replace it */
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        return RFNN_FAIL(error, RFNN_ERROR_IO, "%s: cannot write: it is not a regular file", path);
    writer->failure = 0;
    snprintf(writer->path, sizeof writer->path, "%s", path);
    for (int attempt = 0;; attempt++) {
        if (snprintf(writer->temporary, sizeof writer->temporary, "%s.%ld-%d.part", path,
                     (long)getpid(), attempt) >= (int)sizeof writer->temporary)
            return RFNN_FAIL_SYSTEM(error, path, "write", ENAMETOOLONG);
        writer->stream = fopen(writer->temporary, "wbx");
        if (writer->stream)
            return true;
        if (errno != EEXIST)
            return RFNN_FAIL_SYSTEM(error, path, "write", errno);
    }
}

static void note_failure(rfnn_writer *writer, bool succeeded) {
    if (!succeeded && !writer->failure)
        writer->failure = errno ? errno : EIO;
}

void rfnn_writer_put(rfnn_writer *writer, const void *data, size_t size) {
    if (size && !writer->failure)
        note_failure(writer, fwrite(data, 1, size, writer->stream) == size);
}

bool rfnn_writer_commit(rfnn_writer *writer, rfnn_error *error) {
    note_failure(writer, fflush(writer->stream) == 0 && !ferror(writer->stream));
    note_failure(writer, fsync(fileno(writer->stream)) == 0);
    note_failure(writer, fclose(writer->stream) == 0);
    if (!writer->failure)
        note_failure(writer, rename(writer->temporary, writer->path) == 0);
    if (!writer->failure)
        return true;
    remove(writer->temporary);
    return RFNN_FAIL_SYSTEM(error, writer->path, "write", writer->failure);
}

void rfnn_writer_discard(rfnn_writer *writer) {
    fclose(writer->stream);
    remove(writer->temporary);
}

bool rfnn_file_write(const char *path, const void *data, size_t size, rfnn_error *error) {
    rfnn_writer writer;
    if (!rfnn_writer_open(path, &writer, error))
        return false;
    rfnn_writer_put(&writer, data, size);
    return rfnn_writer_commit(&writer, error);
}

bool rfnn_file_exists(const char *path) {
    return access(path, F_OK) == 0;
}

static bool make_folders(const char *path, mode_t mode, rfnn_error *error) {
    char partial[RFNN_MAX_PATH];
    if (snprintf(partial, sizeof partial, "%s/", path) >= (int)sizeof partial)
        return RFNN_FAIL_SYSTEM(error, path, "make the folder", ENAMETOOLONG);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return RFNN_FAIL_SYSTEM(error, partial, "make the folder", errno);
        *slash = '/';
    }
    return true;
}

bool rfnn_folder_make(const char *path, rfnn_error *error) {
    return make_folders(path, 0777, error);
}

bool rfnn_private_folder_make(const char *path, rfnn_error *error) {
    return make_folders(path, 0700, error);
}
