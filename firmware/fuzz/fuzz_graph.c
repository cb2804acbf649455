// Any bytes, as a .tflite file. A graph that loads must run without leaving its file or its scratch values.
#include <assert.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>

#include "lq_graph.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    if (size > LQ_MAX_GRAPH_BYTES) return -1;
    lq_graph *graph = malloc(sizeof *graph);
    memcpy(graph->file, bytes, size);
    ASAN_POISON_MEMORY_REGION((uint8_t *)graph->file + size, sizeof graph->file - size);
    if (lq_graph_load(graph, (uint32_t)size).result == LQ_OK) {
        assert(graph->inputs && graph->outputs);
        float *inputs = malloc(graph->inputs * sizeof(float)), *outputs = malloc(graph->outputs * sizeof(float));
        float *scratch = malloc(LQ_MAX_VALUES * sizeof(float)), *other = malloc(LQ_MAX_VALUES * sizeof(float));
        for (unsigned i = 0; i < graph->inputs; i++) inputs[i] = (float)(int8_t)bytes[i % size];
        // Two graphs share the scratch values, so what was there before must not matter.
        memset(scratch, 0, LQ_MAX_VALUES * sizeof(float));
        memset(other, 0x41, LQ_MAX_VALUES * sizeof(float));
        memcpy(outputs, lq_graph_run(graph, inputs, scratch), graph->outputs * sizeof(float));
        assert(!memcmp(outputs, lq_graph_run(graph, inputs, other), graph->outputs * sizeof(float)));
        free(inputs), free(outputs), free(scratch), free(other);
    }
    free(graph);
    return 0;
}
