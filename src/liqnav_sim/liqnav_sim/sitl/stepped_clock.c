// Lockstep for Betaflight's simulator, which follows the machine's clock. It is loaded with LD_PRELOAD.
//
// Time passes only when the main thread sleeps or reads the clock. When it reaches the time that was granted, the
// thread reports that and waits for more, and then until the other threads have handled the packets that came with it.
// Those run only while it waits, since its TCP ports are not safe between threads.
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

#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

enum { SECOND = 1000000000, READING = 1000 };  // ns; a reading takes time, so that a loop that polls the clock ends
enum { FLUSH_US = 1000 };                      // its TCP ports send only when their thread's select() returns

typedef struct {
    void *(*run)(void *);
    void *argument;
} thread_start;

static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;  // held by the one thread that runs
static pthread_cond_t yielded = PTHREAD_COND_INITIALIZER;
static _Atomic unsigned waiting;  // for their turn
static _Thread_local bool is_main;
static uint64_t now, handled;
static struct {
    uint64_t until, packets;
} granted;
static int simulator;

static __typeof__(select) *real_select;
static __typeof__(recvfrom) *real_recvfrom;

static void take_turn(void) {
    waiting++;
    pthread_mutex_lock(&turn);
    waiting--;
}

static void yield(void) {
    pthread_mutex_unlock(&turn);
    pthread_cond_signal(&yielded);
}

__attribute__((constructor)) static void start(void) {
    real_select = REAL(select), real_recvfrom = REAL(recvfrom);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    address.sin_port = htons((uint16_t)atoi(getenv("LIQNAV_CLOCK_PORT")));
    simulator = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (connect(simulator, (struct sockaddr *)&address, sizeof address)) _exit(1);
    is_main = true;
    take_turn();
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    (void)clock;
    now += is_main ? READING : 0;
    *time = (struct timespec){(time_t)(now / SECOND), (long)(now % SECOND)};
    return 0;
}

int nanosleep(const struct timespec *length, struct timespec *left) {
    if (!is_main) return REAL(nanosleep)(length, left);
    now += (uint64_t)length->tv_sec * SECOND + (uint64_t)length->tv_nsec;
    while (now >= granted.until) {
        if (write(simulator, "", 1) != 1 || read(simulator, &granted, sizeof granted) != sizeof granted) _exit(1);
        while (handled < granted.packets || waiting) pthread_cond_wait(&yielded, &turn);
    }
    return 0;
}

ssize_t recvfrom(int from, void *data, size_t size, int flags, __SOCKADDR_ARG sender, socklen_t *sender_size) {
    ssize_t count = real_recvfrom(from, data, size, flags, sender, sender_size);
    handled += count > 0;  // by the time that this thread yields
    return count;
}

int select(int count, fd_set *reading, fd_set *writing, fd_set *failing, struct timeval *timeout) {
    yield();
    int ready = real_select(count, reading, writing, failing, writing ? &(struct timeval){0, FLUSH_US} : timeout);
    take_turn();
    return ready;
}

static void *run_in_turn(void *data) {
    thread_start thread = *(thread_start *)data;
    free(data);
    take_turn();
    void *result = thread.run(thread.argument);
    yield();
    return result;
}

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *), void *argument) {
    thread_start *data = malloc(sizeof *data);
    if (!data) _exit(1);
    *data = (thread_start){run, argument};
    return REAL(pthread_create)(thread, attributes, run_in_turn, data);
}

int pthread_join(pthread_t thread, void **result) {
    yield();
    int error = REAL(pthread_join)(thread, result);
    take_turn();
    return error;
}
