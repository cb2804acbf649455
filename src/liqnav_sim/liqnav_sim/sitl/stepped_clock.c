// Lockstep for Betaflight's simulator, which follows the machine's clock. It is loaded with LD_PRELOAD.
//
// Time passes only when the main thread sleeps or reads the clock. When it reaches the time that was granted, the
// thread reports that and waits for more, and then until the other threads have handled the packets that came with it.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

enum { SECOND = 1000000000, READING = 1000 };  // ns; a reading takes time, so that a loop that polls the clock ends

static _Atomic uint64_t now;
static struct {
    uint64_t until, packets;
} granted;
static uint64_t handled;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
static _Thread_local bool is_main, is_handling;
static int simulator;

static __typeof__(nanosleep) *real_nanosleep;
static __typeof__(select) *real_select;
static __typeof__(recvfrom) *real_recvfrom;

__attribute__((constructor)) static void start(void) {
    real_nanosleep = dlsym(RTLD_NEXT, "nanosleep");
    real_select = dlsym(RTLD_NEXT, "select");
    real_recvfrom = dlsym(RTLD_NEXT, "recvfrom");
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    address.sin_port = htons((uint16_t)atoi(getenv("LIQNAV_CLOCK_PORT")));
    simulator = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(simulator, (struct sockaddr *)&address, sizeof address)) _exit(1);
    is_main = true;
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    uint64_t reading = is_main ? (now += READING) : now;
    *time = (struct timespec){(time_t)(reading / SECOND), (long)(reading % SECOND)};
    return 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    if (!is_main) return real_nanosleep(length, left);
    now += (uint64_t)length->tv_sec * SECOND + (uint64_t)length->tv_nsec;
    while (now >= granted.until) {
        if (write(simulator, "", 1) != 1 || read(simulator, &granted, sizeof granted) != sizeof granted) _exit(1);
        pthread_mutex_lock(&lock);
        while (handled < granted.packets) pthread_cond_wait(&progress, &lock);
        pthread_mutex_unlock(&lock);
    }
    return 0;
}

ssize_t recvfrom(int from, void *data, size_t size, int flags, __SOCKADDR_ARG sender, socklen_t *sender_size) {
    ssize_t count = real_recvfrom(from, data, size, flags, sender, sender_size);
    is_handling = count > 0;
    return count;
}

// A thread that waits for its next packet has handled the last.
int select(int count, fd_set *reading, fd_set *writing, fd_set *failing, struct timeval *timeout) {
    if (is_handling) {
        is_handling = false;
        pthread_mutex_lock(&lock);
        handled++;
        pthread_mutex_unlock(&lock);
        pthread_cond_signal(&progress);
    }
    return real_select(count, reading, writing, failing, timeout);
}
