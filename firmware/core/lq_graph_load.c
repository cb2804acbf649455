// From a .tflite file to steps whose every read and write is known to be in bounds.
#include <string.h>

#include "lq_flatbuffer.h"
#include "lq_graph.h"

// Field indices and codes of TensorFlow Lite's schema, version 3.
enum { SCHEMA_VERSION = 3, FLOAT32 = 0, INT32 = 2, INT64 = 4 };
enum { MODEL_VERSION = 0, MODEL_CODES = 1, MODEL_SUBGRAPHS = 2, MODEL_BUFFERS = 4 };
enum { SUBGRAPH_TENSORS = 0, SUBGRAPH_INPUTS = 1, SUBGRAPH_OUTPUTS = 2, SUBGRAPH_OPERATORS = 3 };
enum { TENSOR_SHAPE = 0, TENSOR_TYPE = 1, TENSOR_BUFFER = 2, TENSOR_SPARSITY = 6, BUFFER_DATA = 0 };
enum { OPERATOR_CODE = 0, OPERATOR_INPUTS = 1, OPERATOR_OUTPUTS = 2, OPERATOR_OPTIONS_TYPE = 3, OPERATOR_OPTIONS = 4 };
enum { CODE_OLD = 0, CODE_NEW = 3, OPTION_ACTIVATION = 0, OPTION_WEIGHTS_FORMAT = 1 };
enum { ADD = 0, FULLY_CONNECTED = 9, LOGISTIC = 14, MUL = 18, RELU = 19, RELU_N1_TO_1 = 20, RELU6 = 21 };
enum { RESHAPE = 22, TANH = 28, SUB = 41 };
enum { FULLY_CONNECTED_OPTIONS = 8, ADD_OPTIONS = 11, MUL_OPTIONS = 21, SUB_OPTIONS = 28 };
enum { MAX_RANK = 4, MAX_TENSOR_VALUES = LQ_MAX_GRAPH_BYTES / 4 };
#define OMITTED_TENSOR UINT32_MAX

typedef struct {
    uint8_t code, operation, activation, options_type;
} kind;

static const kind KINDS[] = {
    {FULLY_CONNECTED, LQ_DENSE, LQ_LINEAR, FULLY_CONNECTED_OPTIONS},
    {ADD, LQ_ADD, LQ_LINEAR, ADD_OPTIONS},
    {SUB, LQ_SUB, LQ_LINEAR, SUB_OPTIONS},
    {MUL, LQ_MUL, LQ_LINEAR, MUL_OPTIONS},
    {TANH, LQ_TANH, LQ_LINEAR, 0},
    {LOGISTIC, LQ_LOGISTIC, LQ_LINEAR, 0},
    {RELU, LQ_COPY, LQ_RELU, 0},
    {RELU_N1_TO_1, LQ_COPY, LQ_RELU_N1_TO_1, 0},
    {RELU6, LQ_COPY, LQ_RELU6, 0},
    {RESHAPE, LQ_COPY, LQ_LINEAR, 0},
};

typedef struct {
    lq_flatbuffer file;
    lq_vector codes, buffers, tensors;
    lq_place places[LQ_MAX_TENSORS];  // of the tensors that have been computed so far
    uint32_t values, products;
    lq_verdict verdict;  // the first fault
} loader;

typedef struct {
    uint32_t shape[MAX_RANK];  // padded with leading ones
    uint16_t count;
    lq_place place;
} tensor;

static bool need(loader *from, bool condition, lq_result fault, uint32_t detail) {
    if (from->verdict.result == LQ_OK && from->file.damaged) from->verdict.result = LQ_DAMAGED;
    if (from->verdict.result == LQ_OK && !condition) from->verdict = (lq_verdict){fault, (int32_t)detail};
    return from->verdict.result == LQ_OK;
}

static tensor describe(loader *from, uint32_t index) {
    lq_flatbuffer *file = &from->file;
    tensor found = {{1, 1, 1, 1}, 1, LQ_NOWHERE};
    uint32_t table = lq_fb_table_at(file, from->tensors, index), type = lq_fb_number(file, table, TENSOR_TYPE, 1);
    lq_vector shape = lq_fb_vector(file, table, TENSOR_SHAPE, 4);
    need(from, type == FLOAT32, LQ_UNSUPPORTED_TYPE, type);
    bool dense = !lq_fb_table(file, table, TENSOR_SPARSITY);
    if (!need(from, dense && shape.count <= MAX_RANK, LQ_UNSUPPORTED_SHAPE, index)) return found;
    for (uint32_t axis = 0; axis < shape.count; axis++) {
        uint32_t length = lq_fb_word_at(file, shape, axis);
        if (!need(from, length && length <= (uint32_t)MAX_TENSOR_VALUES / found.count, LQ_UNSUPPORTED_SHAPE, index))
            return found;
        found.shape[MAX_RANK - shape.count + axis] = length;
        found.count = (uint16_t)(found.count * length);
    }
    uint32_t buffer = lq_fb_table_at(file, from->buffers, lq_fb_number(file, table, TENSOR_BUFFER, 4));
    lq_vector data = lq_fb_vector(file, buffer, BUFFER_DATA, 1);
    if (need(from, !data.count || data.count == 4u * found.count, LQ_DAMAGED, 0))
        found.place = data.count ? (lq_place)(LQ_CONSTANT | data.start / 4) : from->places[index];
    return found;
}

static tensor operand(loader *from, uint32_t index) {
    tensor found = describe(from, index);
    need(from, found.place != LQ_NOWHERE, LQ_DAMAGED, 0);
    return found;
}

// Each tensor is written once, to values of its own, so no step reads what it writes.
static tensor result(loader *from, uint32_t index) {
    tensor found = describe(from, index);
    need(from, found.place == LQ_NOWHERE, LQ_DAMAGED, 0);
    if (need(from, from->values + found.count <= LQ_MAX_VALUES, LQ_TOO_MANY_VALUES, LQ_MAX_VALUES)) {
        found.place = from->places[index] = (lq_place)from->values;
        from->values += found.count;
    }
    return found;
}

// Whether broadcasting `part` to `whole` just repeats it.
static bool repeats_into(const tensor *part, const tensor *whole) {
    unsigned axis = 0;
    while (axis < MAX_RANK && part->shape[axis] == 1) axis++;
    return !memcmp(part->shape + axis, whole->shape + axis, (MAX_RANK - axis) * sizeof *part->shape);
}

static bool fit_dense(loader *from, lq_step *step, const tensor *input, const tensor *weights, uint32_t bias_index) {
    uint32_t outputs = weights->shape[MAX_RANK - 2], inputs = weights->shape[MAX_RANK - 1];
    step->first_count = (uint16_t)inputs, step->second_count = (uint16_t)outputs;
    from->products += input->count * outputs;
    if (bias_index != OMITTED_TENSOR) {
        tensor bias = operand(from, bias_index);
        step->bias = bias.place;
        if (bias.count != outputs) return false;
    }
    return weights->count == inputs * outputs && input->count % inputs == 0 &&
           step->count == input->count / inputs * outputs;
}

static const kind *kind_of(loader *from, uint32_t table) {
    lq_flatbuffer *file = &from->file;
    uint32_t entry = lq_fb_table_at(file, from->codes, lq_fb_number(file, table, OPERATOR_CODE, 4));
    uint32_t code = lq_fb_number(file, entry, CODE_NEW, 4), old_code = lq_fb_number(file, entry, CODE_OLD, 1);
    if (old_code > code) code = old_code;  // old files set only the one-byte field
    for (size_t i = 0; i < sizeof KINDS / sizeof *KINDS; i++)
        if (KINDS[i].code == code) return &KINDS[i];
    need(from, false, LQ_UNSUPPORTED_OPERATOR, code);
    return NULL;
}

static uint8_t activation_of(loader *from, uint32_t table, const kind *known) {
    lq_flatbuffer *file = &from->file;
    uint32_t type = lq_fb_number(file, table, OPERATOR_OPTIONS_TYPE, 1);
    if (!known->options_type || !type) return known->activation;
    uint32_t options = lq_fb_table(file, table, OPERATOR_OPTIONS);
    uint32_t activation = lq_fb_number(file, options, OPTION_ACTIVATION, 1);
    bool shuffled = known->operation == LQ_DENSE && lq_fb_number(file, options, OPTION_WEIGHTS_FORMAT, 1);
    need(from, type == known->options_type && activation <= LQ_RELU6 && !shuffled, LQ_UNSUPPORTED_OPTION, known->code);
    return (uint8_t)activation;
}

static void read_step(loader *from, uint32_t table, lq_step *step) {
    lq_flatbuffer *file = &from->file;
    const kind *known = kind_of(from, table);
    if (!known) return;
    lq_vector inputs = lq_fb_vector(file, table, OPERATOR_INPUTS, 4);
    uint32_t output_index = lq_fb_word_at(file, lq_fb_vector(file, table, OPERATOR_OUTPUTS, 4), 0);
    bool two_operands = known->operation <= LQ_MUL;
    tensor first = operand(from, lq_fb_word_at(file, inputs, 0));
    tensor second = two_operands ? operand(from, lq_fb_word_at(file, inputs, 1)) : first;
    tensor output = describe(from, output_index);
    *step = (lq_step){
        .operation = known->operation, .activation = activation_of(from, table, known),
        .first = first.place, .second = second.place, .bias = LQ_NOWHERE,
        .count = output.count, .first_count = first.count, .second_count = second.count,
    };
    bool fits = output.count == (first.count > second.count ? first.count : second.count);
    uint32_t bias_index = inputs.count > 2 ? lq_fb_word_at(file, inputs, 2) : OMITTED_TENSOR;
    if (known->operation == LQ_DENSE)
        fits = fit_dense(from, step, &first, &second, bias_index);
    else if (two_operands)
        fits = fits && repeats_into(&first, &output) && repeats_into(&second, &output);
    need(from, fits, LQ_UNSUPPORTED_SHAPE, output_index);
    step->output = result(from, output_index).place;
}

// Before any operator, so that a quantised graph is refused as such and not for its QUANTIZE step.
static void check_types(loader *from) {
    for (uint32_t index = 0; index < from->tensors.count; index++) {
        uint32_t type = lq_fb_number(&from->file, lq_fb_table_at(&from->file, from->tensors, index), TENSOR_TYPE, 1);
        need(from, type == FLOAT32 || type == INT32 || type == INT64, LQ_UNSUPPORTED_TYPE, type);  // shapes are ints
    }
}

lq_verdict lq_graph_load(lq_graph *graph, uint32_t size) {
    if (size > LQ_MAX_GRAPH_BYTES) return (lq_verdict){LQ_TOO_LARGE, LQ_MAX_GRAPH_BYTES};
    loader from = {.file = {(const uint8_t *)graph->file, size, false}};
    lq_flatbuffer *file = &from.file;
    if (size < 8 || memcmp(file->bytes + 4, "TFL3", 4)) return (lq_verdict){LQ_NOT_TFLITE, 0};
    memset(from.places, 0xFF, sizeof from.places);

    uint32_t model = lq_fb_follow(file, 0);
    uint32_t subgraph = lq_fb_table_at(file, lq_fb_vector(file, model, MODEL_SUBGRAPHS, 4), 0);
    from.codes = lq_fb_vector(file, model, MODEL_CODES, 4);
    from.buffers = lq_fb_vector(file, model, MODEL_BUFFERS, 4);
    from.tensors = lq_fb_vector(file, subgraph, SUBGRAPH_TENSORS, 4);
    lq_vector inputs = lq_fb_vector(file, subgraph, SUBGRAPH_INPUTS, 4);
    lq_vector outputs = lq_fb_vector(file, subgraph, SUBGRAPH_OUTPUTS, 4);
    lq_vector operators = lq_fb_vector(file, subgraph, SUBGRAPH_OPERATORS, 4);
    need(&from, lq_fb_number(file, model, MODEL_VERSION, 4) == SCHEMA_VERSION, LQ_NOT_TFLITE, 0);
    need(&from, inputs.count == 1 && outputs.count == 1, LQ_NOT_ONE_INPUT_AND_OUTPUT, 0);
    need(&from, operators.count <= LQ_MAX_OPERATORS, LQ_TOO_MANY_OPERATORS, LQ_MAX_OPERATORS);
    if (!need(&from, from.tensors.count <= LQ_MAX_TENSORS, LQ_TOO_MANY_TENSORS, LQ_MAX_TENSORS)) return from.verdict;
    check_types(&from);

    graph->inputs = result(&from, lq_fb_word_at(file, inputs, 0)).count;
    graph->step_count = (uint16_t)operators.count;
    for (uint32_t i = 0; i < operators.count && from.verdict.result == LQ_OK; i++)
        read_step(&from, lq_fb_table_at(file, operators, i), &graph->steps[i]);
    tensor output = operand(&from, lq_fb_word_at(file, outputs, 0));
    graph->output = output.place, graph->outputs = output.count;
    need(&from, from.products <= LQ_MAX_PRODUCTS, LQ_TOO_MANY_PRODUCTS, LQ_MAX_PRODUCTS);
    return from.verdict;
}
