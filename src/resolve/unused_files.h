/* Lets go of the files that no watched process runs any more, so that they can be unmounted. */
#pragma once

#include "resolve/file_names.h"

/* Now and then. `mapped_files` is the cache of the files that are mapped now. */
void unused_files_let_go(struct file_names *names, const struct map *mapped_files);

/* For others who hold files: the file_inode_key() of each that is mapped now. */
struct map unused_files_list_used(const struct map *mapped_files);
/* Those of `/` and `/usr` may as well stay open. */
bool unused_files_may_be_unmounted(const struct stat *status);
