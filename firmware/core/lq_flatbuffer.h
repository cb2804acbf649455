// Reads a FlatBuffer that nobody has vouched for. Places are offsets from the file's start, and 0 means absent.
// A read outside the file gives 0 and sets `damaged`, so a caller may check once after many reads.
#ifndef LQ_FLATBUFFER_H
#define LQ_FLATBUFFER_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    const uint8_t *bytes;
    uint32_t size;
    bool damaged;
} lq_flatbuffer;

typedef struct {
    uint32_t start, count;
} lq_vector;

uint32_t lq_fb_read(lq_flatbuffer *file, uint32_t place, unsigned width);
uint32_t lq_fb_follow(lq_flatbuffer *file, uint32_t place);

// A table's fields, by their index in the schema. An absent one is 0 or empty.
uint32_t lq_fb_number(lq_flatbuffer *file, uint32_t table, unsigned field, unsigned width);
uint32_t lq_fb_table(lq_flatbuffer *file, uint32_t table, unsigned field);
lq_vector lq_fb_vector(lq_flatbuffer *file, uint32_t table, unsigned field, unsigned item_width);

uint32_t lq_fb_word_at(lq_flatbuffer *file, lq_vector words, uint32_t index);
uint32_t lq_fb_table_at(lq_flatbuffer *file, lq_vector tables, uint32_t index);

#endif
