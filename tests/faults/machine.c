/* Preloaded into one process: its wall clock steps, and the folder FAULTY_DISK fills up.
 * The test sets `Controls` in the file FAULTY_CONTROLS while the process runs.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

typedef struct {
    int64_t clock_offset_s;
    int64_t steps_every; /* readings, after which the offset changes its sign */
    int64_t room;        /* bytes that the disk still takes, or -1 for any number */
    int64_t only_new;    /* the log itself still grows, but no other file */
} Controls;

static volatile Controls *controls;
static const char *disk;
static int (*real_clock)(clockid_t, struct timespec *);

__attribute__((constructor)) static void begin(void) {
    int file = open(getenv("FAULTY_CONTROLS"), O_RDWR);
    controls = mmap(NULL, sizeof *controls, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    disk = getenv("FAULTY_DISK");
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    static int64_t readings;
    if (!real_clock) real_clock = dlsym(RTLD_NEXT, "clock_gettime");
    int status = real_clock(clock, time);
    if (clock == CLOCK_REALTIME && controls) {
        int64_t every = controls->steps_every;
        if (every && ++readings % every == 0) controls->clock_offset_s *= -1;
        time->tv_sec += controls->clock_offset_s;
    }
    return status;
}

static int is_filling(int file) {
    char link[32], path[4096] = {0};
    if (!controls || controls->room < 0) return 0;
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, disk, strlen(disk))) return 0;
    return !(controls->only_new && strstr(path, ".tclog"));
}

ssize_t write(int file, const void *data, size_t size) {
    if (size && is_filling(file)) {
        if (!controls->room) return errno = ENOSPC, -1;
        if (size > (size_t)controls->room) size = controls->room;
        controls->room -= size;
    }
    return syscall(SYS_write, file, data, size);
}

ssize_t writev(int file, const struct iovec *parts, int count) {
    for (int i = 0; i < count && is_filling(file); i++)
        if (parts[i].iov_len) return write(file, parts[i].iov_base, parts[i].iov_len);
    return syscall(SYS_writev, file, parts, count);
}
