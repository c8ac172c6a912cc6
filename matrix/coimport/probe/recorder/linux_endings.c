// Tells which processes a shell or other native code signalled, and how those that it waited for had ended.
// It works where the recorder is preloaded. The lines are those of standalone/last_marker.py, for unrecorded.py.
#include "linux_recorder.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static char endings_path[4096];
static pid_t (*real_wait4)(pid_t, int *, int, struct rusage *);

__attribute__((constructor)) static void find_endings(void) {
    real_wait4 = dlsym(RTLD_NEXT, "wait4");
    const char *hook = getenv("COIMPORT_HOOK"), *from_hook = "/../logs/endings";
    if (hook && strlen(hook) + strlen(from_hook) < sizeof endings_path) strcat(strcpy(endings_path, hook), from_hook);
}

// Shells wait inside a signal handler, where printf is not safe.
static char *append_number(char *end, long number) {
    if (number < 0) *end++ = '-', number = -number;
    if (number > 9) end = append_number(end, number / 10);
    *end = '0' + number % 10;
    return end + 1;
}

static void tell(const char *start, long process, int number) {
    int error = errno, file = open(endings_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file >= 0) {
        char line[128], *end = append_number(stpcpy(line, start), process);
        end = stpcpy(append_number(stpcpy(end, ", 'signal': "), number), "}\n");
        (void)!write(file, line, end - line);
        close(file);
    }
    errno = error;
}

EXPORT int kill(pid_t target, int number) {
    if (number) tell("{'kind': 'signalled', 'target': ", target ? target : -getpgrp(), number);
    return syscall(SYS_kill, target, number);
}

EXPORT int killpg(pid_t group, int number) {
    if (group >= 0) return kill(-group, number);
    errno = EINVAL;
    return -1;
}

static pid_t wait_and_tell(pid_t which, int *status, int options, struct rusage *usage) {
    int own;
    if (!status) status = &own;
    pid_t pid = real_wait4 ? real_wait4(which, status, options, usage)
                           : syscall(SYS_wait4, which, status, options, usage);
    if (pid > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status))) {
        tell("{'kind': 'reaped', 'pid': ", pid, WIFSIGNALED(*status) ? WTERMSIG(*status) : 0);
    }
    return pid;
}

EXPORT pid_t wait(int *status) { return wait_and_tell(-1, status, 0, NULL); }

EXPORT pid_t waitpid(pid_t which, int *status, int options) { return wait_and_tell(which, status, options, NULL); }

EXPORT pid_t wait3(int *status, int options, struct rusage *usage) { return wait_and_tell(-1, status, options, usage); }

EXPORT pid_t wait4(pid_t which, int *status, int options, struct rusage *usage) {
    return wait_and_tell(which, status, options, usage);
}
