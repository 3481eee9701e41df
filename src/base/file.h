/* Small helpers over file descriptors. On failure they leave the cause in errno. */
#pragma once

#include "base/vec.h"

#include <fcntl.h>
#include <sys/stat.h>

/* All that is left of the file, with a NUL after it, or NULL. `size` may be NULL. */
char *file_read_rest(int fd, size_t *size);
/* The text of the file at a formatted path, relative to `directory` (or AT_FDCWD), or NULL. */
PRINTF_LIKE(2, 3) char *file_read(int directory, const char *format, ...);
/* The number that a file starts with, or `fallback`. */
int64_t file_read_number(int directory, const char *path, int64_t fallback);
/* Whether /proc/cmdline holds this text. */
bool file_boot_options_have(const char *text);
/* The entries of a directory whose names are numbers, as in /proc. */
PRINTF_LIKE(1, 2) u32_vec file_list_numbers(const char *format, ...);
bool file_write_all(int fd, const void *bytes, size_t size);
/*
 * Opens a file that someone else controls, for reading. A FIFO or a device is never opened.
 * Unless `root` is AT_FDCWD, the path and its symbolic links cannot leave that directory.
 */
PRINTF_LIKE(2, 3) int file_open_regular(int root, const char *format, ...);
/* The same, where the last part of the path may not be a symbolic link. */
PRINTF_LIKE(2, 3) int file_open_no_link(int root, const char *format, ...);
/* A key for a map: the same for every name of one file in one mount. See also file_identity.h. */
uint64_t file_inode_key(const struct stat *status);
/* Closes `*fd` if it is open, sets it to -1 and keeps errno. */
void file_close(int *fd);
/* An eventfd that never blocks. Without one the program ends. */
int file_create_signal(void);
/* Makes an eventfd readable, and unreadable again. */
void file_signal(int event_fd);
void file_clear_signal(int event_fd);
