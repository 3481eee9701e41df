/* Calls on other people's files that return even if their file system never answers. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#define NOT_ANSWERING "its file system does not answer"

/* The device, inode, size and times of change that the kernel has at hand. "" is `fd` itself. */
bool foreign_stat(int fd, const char *path, struct stat *status);
/* Whether the file has a server, which may stop answering; or may have one. */
bool foreign_may_stall(int fd);
/* Asks the server. True for -1. */
bool foreign_answers(int fd);
/* The same of every file that this process has open. */
bool foreign_all_answer(void);
/* If not, a child would get stuck in exec, with a copy of every descriptor. */
bool foreign_all_can_be_closed(void);
/* Reads exactly `size` bytes. */
bool foreign_read(int fd, void *bytes, size_t size, uint64_t offset);
/* As file_close(). A descriptor stays open if its file system is known not to answer. */
void foreign_close(int *fd);
/* Ends the process without closing such descriptors. */
_Noreturn void foreign_exit(int status);
