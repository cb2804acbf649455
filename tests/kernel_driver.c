/* Draws one cloud from a file with the fastest build, so that tests can run the kernel on an emulated CPU.
   Input: Camera, Cloud, then chunks, bounds and harmonics. Output: the build's name, a newline, and the RGB bytes. */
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
    Cloud *cloud = take(sizeof *cloud);
    size_t chunks = (size_t)cloud->chunk_count, pixels = (size_t)(camera->size[0] * camera->size[1]);
    cloud->chunks = take(chunks * sizeof(Chunk));
    cloud->bounds = take((chunks + BOUNDS_PADDING - 1) / BOUNDS_PADDING * BOUNDS_PADDING * 7 * sizeof(float));
    cloud->sh_rest = take(chunks * CHUNK_SIZE * (size_t)cloud->rest_count * 3 * sizeof(float));
    uint8_t *rgb = malloc(3 * pixels);
    if (!splat_render(splat_renderer_new(2, 0), cloud, 1, camera, rgb, malloc(pixels * sizeof(float)))) return 4;
    puts(splat_instruction_set(0));
    fwrite(rgb, 3, pixels, stdout);
}
