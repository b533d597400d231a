/* An entry is the identity, a zero, the image, and a hash of the image. The whole identity is
 * compared, so names may collide; and an entry gets its name only when it is complete. */
#include "cuda/disk_cache.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LARGEST_ENTRY = 256 << 20 };

static bool name_entry(const ow_bytes *identity, const char *suffix, char path[PATH_MAX]) {
    const char *root = secure_getenv("OPWELD_CACHE_DIR"), *below = "";
    if (!root) {
        root = secure_getenv("XDG_CACHE_HOME");
        below = "/opweld";
        if (!root || !root[0]) {
            root = secure_getenv("HOME");
            below = "/.cache/opweld";
        }
    }
    return root && root[0] &&
           snprintf(path, PATH_MAX, "%s%s/%016" PRIx64 ".kernel%s", root, below,
                    ow_hash(0, identity->data, identity->size), suffix) < PATH_MAX;
}

static bool read_whole(const char *path, ow_bytes *entry) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    struct stat about;
    const bool is_plausible = fstat(fileno(file), &about) == 0 && about.st_size <= LARGEST_ENTRY;
    char *place = is_plausible ? ow_bytes_extend(entry, (size_t)about.st_size) : nullptr;
    const bool is_read = place && fread(place, 1, entry->size, file) == entry->size;
    return fclose(file) == 0 && is_read;
}

static bool take_image(const ow_bytes *entry, const ow_bytes *identity, ow_bytes *image) {
    const size_t start = identity->size + 1;
    uint64_t hash = 0;
    if (entry->size <= start + sizeof hash || memcmp(entry->data, identity->data, start) != 0)
        return false;
    const size_t size = entry->size - start - sizeof hash;
    memcpy(&hash, entry->data + start + size, sizeof hash);
    if (hash == ow_hash(0, entry->data + start, size))
        ow_bytes_add(image, entry->data + start, size);
    return image->size > 0;
}

bool ow_disk_cache_read(const ow_bytes *identity, ow_bytes *image) {
    char path[PATH_MAX];
    ow_bytes entry;
    ow_bytes_begin(&entry);
    const bool is_hit = name_entry(identity, "", path) && read_whole(path, &entry) &&
                        take_image(&entry, identity, image);
    ow_bytes_end(&entry, OW_OK);
    return is_hit;
}

/* The entries are code, so nobody else may write there. */
static void make_folders_above(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_whole(int file, const void *data, size_t size) {
    return write(file, data, size) == (ssize_t)size;
}

void ow_disk_cache_write(const ow_bytes *identity, const ow_bytes *image) {
    char path[PATH_MAX], draft[PATH_MAX];
    if (!name_entry(identity, "", path) || !name_entry(identity, ".XXXXXX", draft))
        return;
    make_folders_above(path);
    const int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return;
    const uint64_t hash = ow_hash(0, image->data, image->size);
    const bool is_written = write_whole(file, identity->data, identity->size + 1) &&
                            write_whole(file, image->data, image->size) &&
                            write_whole(file, &hash, sizeof hash);
    if (close(file) != 0 || !is_written || rename(draft, path) != 0)
        (void)unlink(draft);
}
