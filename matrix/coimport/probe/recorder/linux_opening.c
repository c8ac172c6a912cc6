// Tells when a dlopen by name may get a library that is loaded already. That loads nothing, so it leaves no other trace.
#include "linux_recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>

struct Question {
    const char *name;
    const char *asker;
};

static void *(*real_dlopen)(const char *, int);

// Early, since a later dlsym would clear an error that the program has yet to read.
__attribute__((constructor)) static void find_dlopen(void) { real_dlopen = dlsym(RTLD_NEXT, "dlopen"); }

// Empty if it has none.
static const char *soname_of(const struct dl_phdr_info *library) {
    ElfW(Addr) strings = 0, soname = 0;
    for (int index = 0; index < library->dlpi_phnum; index++) {
        if (library->dlpi_phdr[index].p_type != PT_DYNAMIC) continue;
        const ElfW(Dyn) *entry = (void *)(library->dlpi_addr + library->dlpi_phdr[index].p_vaddr);
        for (; entry->d_tag != DT_NULL; entry++) {
            if (entry->d_tag == DT_STRTAB) strings = entry->d_un.d_ptr;
            if (entry->d_tag == DT_SONAME) soname = entry->d_un.d_val;
        }
    }
    if (!strings || !soname) return "";
    if (strings < library->dlpi_addr) strings += library->dlpi_addr;  // glibc has mostly added that, and musl never
    return (const char *)(strings + soname);
}

// A library also answers to the name of its file, but only if it was once asked for by that name. So the search goes on.
static int tell_if_it_answers(struct dl_phdr_info *library, size_t size, void *data) {
    (void)size;
    const struct Question *question = data;
    const char *slash = strrchr(library->dlpi_name, '/');
    if (!slash) return 0;
    int is_its_soname = !strcmp(soname_of(library), question->name);
    if (!is_its_soname && strcmp(slash + 1, question->name)) return 0;
    char line[4096];
    if (strlen(question->asker) + strlen(library->dlpi_name) + strlen(question->name) + 3 > sizeof line) return 1;
    strcat(strcat(strcpy(line, question->asker), "\t"), library->dlpi_name);
    strcat(strcat(line, "\t"), question->name);
    if (is_new(line)) record("!handed ", line);
    return is_its_soname;
}

// Asking the loader, with RTLD_NOLOAD, could give a library one more name, and so change the program's answer.
__attribute__((noinline)) static void tell_of_answer(const char *name, const void *caller) {
    int error = errno;
    struct Question question = {name, library_at(caller)};
    if (question.asker) dl_iterate_phdr(tell_if_it_answers, &question);
    errno = error;
}

EXPORT void *dlopen(const char *name, int mode) {
    if (!real_dlopen) find_dlopen();
    if (name && !strchr(name, '/') && !(mode & RTLD_NOLOAD) && recording()) {
        tell_of_answer(name, __builtin_return_address(0));
    }
    // The loader finds the caller, and so its RUNPATH and $ORIGIN, by the return address.
    __attribute__((musttail)) return real_dlopen(name, mode);
}
