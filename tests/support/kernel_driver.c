/* Draws and merges one cloud, so that tests can run the kernel on an emulated CPU.
   Input: Camera, Rules, Cloud, the Levels, their counts of Gaussians, and their chunks, branches and harmonics.
   Output: the build's name and how many Gaussians the first level merges into, a newline, and the RGB bytes. */
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

static void *take(size_t bytes) {
    void *data = malloc(bytes);
    if (fread(data, 1, bytes, stdin) != bytes) exit(3);
    return data;
}

int main(void) {
    Camera *camera = take(sizeof *camera);
    Rules *rules = take(sizeof *rules);
    Cloud *cloud = take(sizeof *cloud);
    Level *levels = take((size_t)cloud->level_count * sizeof *levels);
    size_t *counts = take((size_t)cloud->level_count * sizeof *counts),
           rest = (size_t)cloud->rest_count * sizeof(float[3]);
    for (int i = 0; i < cloud->level_count; i++) {
        levels[i].chunks = take((counts[i] + CHUNK_SIZE - 1) / CHUNK_SIZE * sizeof(Chunk));
        levels[i].branches = take((size_t)levels[i].branch_count * sizeof(Branch));
        levels[i].sh_rest = take(counts[i] * rest);
    }
    cloud->levels = levels;
    size_t pixels = (size_t)(camera->size[0] * camera->size[1]), most = counts[0];
    uint8_t *rgb = malloc(3 * pixels);
    if (!splat_render(splat_renderer_new(2, 0), 1, cloud, 1, camera, rules, rgb, malloc(pixels * sizeof(float))))
        return 4;
    Merged merged = {malloc(most * sizeof(uint64_t)), malloc(most * sizeof(Splat)), malloc(most * rest), malloc(most)};
    float pixel = cloud->level_count > 1 ? levels[1].pixel : 1;
    printf("%s %d\n", splat_instruction_set(0),
           splat_merge(levels->chunks, levels->sh_rest, (int)most, cloud->rest_count, pixel, &merged));
    fwrite(rgb, 3, pixels, stdout);
}
