/* The parts that gain nothing from vector instructions, built once. */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "kernel.h"

bool reserve(Buffer *buffer, size_t bytes) {
    if (buffer->items && bytes <= buffer->bytes) return true;
    size_t roomy = bytes + bytes / 2 + 64;
    void *grown;
    if (posix_memalign(&grown, CACHE_LINE, roomy)) return false;
    if (buffer->items) memcpy(grown, buffer->items, buffer->bytes);
    free(buffer->items);
    *buffer = (Buffer){grown, roomy};
    return true;
}

/* A stable radix sort on only those bytes of the depth that differ between keys. */
void sort_by_depth(DepthKey *keys, DepthKey *spare, size_t count) {
    DepthKey differing = 0, *from = keys, *to = spare;
    for (size_t i = 1; i < count; i++) differing |= keys[i] ^ keys[0];
    for (int shift = 32; shift < 64 && differing >> shift; shift += 8) {
        uint32_t starts[256] = {0};
        for (size_t i = 0; i < count; i++) starts[from[i] >> shift & 255]++;
        for (uint32_t digit = 0, sum = 0; digit < 256; digit++)
            sum += starts[digit], starts[digit] = sum - starts[digit];
        for (size_t i = 0; i < count; i++) to[starts[from[i] >> shift & 255]++] = from[i];
        DepthKey *sorted = to;
        to = from;
        from = sorted;
    }
    if (from != keys) memcpy(keys, from, count * sizeof *keys);
}

enum { YIELDS_BEFORE_SLEEP = 2000 }; /* about a millisecond */

typedef struct {
    Task *task;
    void *context;
    int count;
    atomic_int next_task, next_worker, finished_workers;
} Tasks;

static void *take_tasks(void *argument) {
    Tasks *tasks = argument;
    int worker = tasks->next_worker++;
    for (int index; (index = tasks->next_task++) < tasks->count;) tasks->task(tasks->context, index, worker);
    tasks->finished_workers++;
    return NULL;
}

void share_out(int threads, int count, Task *task, void *context) {
    Tasks tasks = {.task = task, .context = context, .count = count};
    pthread_t helpers[MAX_THREADS];
    int wanted = smaller(threads, count) - 1, started = 0;
    /* If a thread cannot start, the others take its share. */
    while (started < wanted && !pthread_create(&helpers[started], NULL, take_tasks, &tasks)) started++;
    take_tasks(&tasks);
    /* Sleeping in a join and waking again takes a twentieth of a frame, so a short wait is spent awake. */
    for (int i = 0; i < YIELDS_BEFORE_SLEEP && tasks.finished_workers <= started; i++) sched_yield();
    bool finished = tasks.finished_workers > started;
    for (int i = 0; i < started; i++) finished ? pthread_detach(helpers[i]) : pthread_join(helpers[i], NULL);
}
