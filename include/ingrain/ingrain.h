/* The C API of the optional library: trains and runs a .tflite, .circle or .onnx file. See docs/library.md.
 * Calls on one model must not overlap. No call keeps a pointer that it was given. */
#ifndef INGRAIN_H
#define INGRAIN_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, readability-identifier-naming, cppcoreguidelines-*): it is C */
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define INGRAIN_ZERO                                                                                                   \
    {                                                                                                                  \
    }
extern "C" {
#else
#define INGRAIN_ZERO
#endif

/* After any other than INGRAIN_OK, ingrain_message says what went wrong. */
typedef enum ingrain_status {
    INGRAIN_OK,
    INGRAIN_WRONG_SHAPE,
    INGRAIN_OUT_OF_RANGE, /* A label, an index or the trips of a loop. */
    INGRAIN_NOT_FINITE,   /* A loss or a gradient. */
    INGRAIN_UNKNOWN_NAME,
    INGRAIN_INVALID_ARGUMENT,
    INGRAIN_WRONG_ORDER,
    INGRAIN_OUT_OF_RESOURCES,
    INGRAIN_BAD_FILE
} ingrain_status;

/* Of the last call on this thread that failed. It is valid until the next one fails. */
const char* ingrain_message(void);

typedef enum ingrain_loss {
    INGRAIN_NO_LOSS, /* The model only predicts, and takes no memory for training. */
    INGRAIN_MSE,
    INGRAIN_CROSS_ENTROPY,      /* On labels. */
    INGRAIN_SOFT_CROSS_ENTROPY, /* On a share for each class. */
    INGRAIN_BINARY_CROSS_ENTROPY
} ingrain_loss;

typedef enum ingrain_optimizer { INGRAIN_ADAM, INGRAIN_ADAMW, INGRAIN_SGD, INGRAIN_RMSPROP } ingrain_optimizer;

typedef enum ingrain_content { INGRAIN_UNSTATED, INGRAIN_LOGITS, INGRAIN_PROBABILITIES } ingrain_content;

/* Start from all zeros. A member that stays 0 or null has its default. */
typedef struct ingrain_settings {
    ingrain_loss loss INGRAIN_ZERO; /* On each real output. */
    ingrain_optimizer optimizer INGRAIN_ZERO;
    double learning_rate INGRAIN_ZERO; /* Needed with a loss, since no one rate suits both new and trained weights. */
    double momentum INGRAIN_ZERO;      /* For SGD. */
    double weight_decay INGRAIN_ZERO;  /* By default 0.01 for AdamW, and otherwise none. */
    double max_gradient_norm INGRAIN_ZERO;     /* Larger gradients are scaled down to it. */
    int batch INGRAIN_ZERO;                    /* The most samples in a call; by default 1. */
    int threads INGRAIN_ZERO;                  /* By default 1. */
    uint64_t seed INGRAIN_ZERO;                /* For dropout. */
    size_t memory_budget INGRAIN_ZERO;         /* In bytes. */
    int classes INGRAIN_ZERO;                  /* Gives the last dense layer this many fresh outputs. */
    int train_last INGRAIN_ZERO;               /* Only this many of the last layers that have weights train. */
    const char* train INGRAIN_ZERO;            /* Patterns, such as "layer4,fc": only what matches trains. */
    const char* freeze INGRAIN_ZERO;           /* Patterns: what matches does not. */
    const char* shapes INGRAIN_ZERO;           /* Fixes dynamic dimensions by their names: "height=96,width=128". */
    int max_trips INGRAIN_ZERO;                /* Of a loop that no counter bounds; by default 100. */
    ingrain_content output_holds INGRAIN_ZERO; /* For an output whose graph leaves that open. */
} ingrain_settings;

typedef struct ingrain_model ingrain_model;

/* `settings` may be null. After a failure, *model is null. */
ingrain_status ingrain_open(const char* path, const ingrain_settings* settings, ingrain_model** model);
ingrain_status ingrain_open_memory(const void* file, size_t bytes, const ingrain_settings* settings,
                                   ingrain_model** model);
/* It takes null too. */
void ingrain_close(ingrain_model* model);

enum { INGRAIN_MAX_RANK = 6 };
typedef enum ingrain_type { INGRAIN_FLOAT32, INGRAIN_INT32, INGRAIN_INT64, INGRAIN_UINT8 } ingrain_type;
typedef enum ingrain_port_kind { INGRAIN_INPUT, INGRAIN_TARGET, INGRAIN_OUTPUT, INGRAIN_WEIGHT } ingrain_port_kind;

typedef struct ingrain_port {
    const char* name; /* Valid until the model is closed. */
    ingrain_type type;
    int rank;
    /* -1 stands for the samples of a call, and for an input's extent that the file leaves open. Other extents of
     * targets and outputs may then follow that one. */
    int64_t extents[INGRAIN_MAX_RANK];
} ingrain_port;

size_t ingrain_port_count(const ingrain_model* model, ingrain_port_kind kind);
ingrain_status ingrain_describe(const ingrain_model* model, ingrain_port_kind kind, size_t index, ingrain_port* port);

/* Values in row-major order. They may have another type than their port, and are converted. */
typedef struct ingrain_tensor {
    const void* values;
    ingrain_type type;
    int rank;
    int64_t extents[INGRAIN_MAX_RANK];
} ingrain_tensor;

/* Room for exactly `count` values. */
typedef struct ingrain_buffer {
    void* values;
    ingrain_type type;
    size_t count;
} ingrain_buffer;

/* `tensors` are the inputs, then the targets. `loss` may be null, and gets the loss before the update. */
ingrain_status ingrain_train(ingrain_model* model, const ingrain_tensor* tensors, size_t count, float* loss);
ingrain_status ingrain_evaluate(ingrain_model* model, const ingrain_tensor* tensors, size_t count, float* loss);
/* Takes a buffer for each output, or none. */
ingrain_status ingrain_predict(ingrain_model* model, const ingrain_tensor* inputs, size_t input_count,
                               const ingrain_buffer* outputs, size_t output_count);
/* An output of the last prediction or evaluation, whose extents need not be known beforehand. */
ingrain_status ingrain_describe_result(const ingrain_model* model, size_t index, ingrain_port* port);
ingrain_status ingrain_get_result(const ingrain_model* model, size_t index, const ingrain_buffer* place);

ingrain_status ingrain_set_learning_rate(ingrain_model* model, double rate);

/* In PyTorch's order. */
ingrain_status ingrain_get_weight(const ingrain_model* model, const char* name, float* values, size_t count);
ingrain_status ingrain_set_weight(ingrain_model* model, const char* name, const float* values, size_t count);

/* The weights, the optimizer's settings and state, and the step count. A load that fails changes nothing. */
ingrain_status ingrain_save_checkpoint(const ingrain_model* model, const char* path);
ingrain_status ingrain_load_checkpoint(ingrain_model* model, const char* path);

/* Whether the file will be able to take new values for all that trains. Ask before training a model that is to be
 * exported. A large file, which is mapped, is then copied, and may be written into without harm. */
ingrain_status ingrain_check_export(const ingrain_model* model);
/* Writes the file that was opened with the present weights, all at once or not at all. */
ingrain_status ingrain_export(ingrain_model* model, const char* path);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, performance-enum-size, readability-identifier-naming, cppcoreguidelines-*) */

#endif
