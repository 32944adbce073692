/* Gives a classifier of one input a new head for two classes, teaches it to tell dark samples from bright ones, and
 * writes it back. Usage: fine_tune MODEL TUNED */
#include <ingrain/ingrain.h>

#include <stdio.h>
#include <stdlib.h>

enum { samples = 8, steps = 100 };

static void check(ingrain_status outcome) {
    if (outcome == INGRAIN_OK) return;
    fprintf(stderr, "fine_tune: %s\n", ingrain_message());
    exit(1);
}

int main(int argc, char** argv) {
    if (argc != 3) {
        fprintf(stderr, "Usage: fine_tune MODEL TUNED\n");
        return 2;
    }
    const ingrain_settings settings = {
        .loss = INGRAIN_CROSS_ENTROPY, .learning_rate = 1e-2, .batch = samples, .classes = 2, .train_last = 1};
    ingrain_model* model = NULL;
    check(ingrain_open(argv[1], &settings, &model));

    ingrain_port input;
    check(ingrain_describe(model, INGRAIN_INPUT, 0, &input));
    int32_t labels[samples];
    ingrain_tensor batch[2] = {{NULL, INGRAIN_FLOAT32, input.rank, {samples}}, {labels, INGRAIN_INT32, 1, {samples}}};
    size_t size = 1;
    for (int axis = 1; axis < input.rank; ++axis) {
        batch[0].extents[axis] = input.extents[axis] > 0 ? input.extents[axis] : 32;
        size *= (size_t)batch[0].extents[axis];
    }
    float* const values = malloc(samples * size * sizeof(float));
    if (values == NULL) return 1;
    for (size_t sample = 0; sample < samples; ++sample) {
        labels[sample] = (int32_t)(sample % 2);
        for (size_t at = 0; at < size; ++at)
            values[sample * size + at] = 0.7F * (float)labels[sample] + 0.03F * (float)((sample + at) % 10);
    }
    batch[0].values = values;

    float before = 0, after = 0, scores[samples][2];
    check(ingrain_evaluate(model, batch, 2, &before));
    for (int step = 0; step < steps; ++step) check(ingrain_train(model, batch, 2, &after));
    const ingrain_buffer output = {scores, INGRAIN_FLOAT32, 2 * samples};
    check(ingrain_predict(model, batch, 1, &output, 1));
    int right = 0;
    for (int sample = 0; sample < samples; ++sample) right += (scores[sample][1] > scores[sample][0]) == labels[sample];
    printf("loss %.3f, then %.3f; %d of %d right\n", (double)before, (double)after, right, samples);

    check(ingrain_export(model, argv[2]));
    ingrain_close(model);
    free(values);
    return after < before ? 0 : 1;
}
