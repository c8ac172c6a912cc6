// A callback for dl_iterate_phdr that finds the library which holds an address.
#include <link.h>

struct Search {
    ElfW(Addr) address;
    const char *library;
};

static int match_library(struct dl_phdr_info *info, size_t size, void *pointer) {
    (void)size;
    struct Search *search = pointer;
    for (int index = 0; index < info->dlpi_phnum; index++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[index];
        if (segment->p_type == PT_LOAD && search->address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz) {
            search->library = info->dlpi_name;
            return 1;
        }
    }
    return 0;
}
