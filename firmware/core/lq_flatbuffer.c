#include "lq_flatbuffer.h"

#include "lq_bytes.h"

static bool holds(lq_flatbuffer *file, bool condition) {
    file->damaged |= !condition;
    return condition;
}

uint32_t lq_fb_read(lq_flatbuffer *file, uint32_t place, unsigned width) {
    bool inside = place <= file->size && width <= file->size - place && place % width == 0;
    return holds(file, inside) ? lq_get(file->bytes + place, width) : 0;
}

uint32_t lq_fb_follow(lq_flatbuffer *file, uint32_t place) {
    uint32_t distance = lq_fb_read(file, place, 4);
    return holds(file, distance && distance < file->size - place) ? place + distance : 0;
}

static uint32_t field_place(lq_flatbuffer *file, uint32_t table, unsigned field) {
    if (!table) return 0;
    uint32_t layout = table - lq_fb_read(file, table, 4);  // the distance is signed, and wrapping subtracts it rightly
    uint32_t entry = 4 + 2 * field;
    uint32_t offset = entry < lq_fb_read(file, layout, 2) ? lq_fb_read(file, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

uint32_t lq_fb_number(lq_flatbuffer *file, uint32_t table, unsigned field, unsigned width) {
    uint32_t place = field_place(file, table, field);
    return place ? lq_fb_read(file, place, width) : 0;
}

uint32_t lq_fb_table(lq_flatbuffer *file, uint32_t table, unsigned field) {
    uint32_t place = field_place(file, table, field);
    return place ? lq_fb_follow(file, place) : 0;
}

lq_vector lq_fb_vector(lq_flatbuffer *file, uint32_t table, unsigned field, unsigned item_width) {
    uint32_t place = lq_fb_table(file, table, field);
    uint32_t count = place ? lq_fb_read(file, place, 4) : 0;
    bool usable = count && holds(file, count <= (file->size - place - 4) / item_width);
    return usable ? (lq_vector){place + 4, count} : (lq_vector){0, 0};
}

uint32_t lq_fb_word_at(lq_flatbuffer *file, lq_vector words, uint32_t index) {
    return holds(file, index < words.count) ? lq_fb_read(file, words.start + 4 * index, 4) : 0;
}

uint32_t lq_fb_table_at(lq_flatbuffer *file, lq_vector tables, uint32_t index) {
    return holds(file, index < tables.count) ? lq_fb_follow(file, tables.start + 4 * index) : 0;
}
