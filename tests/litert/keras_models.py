"""Converts Keras models that between them use what ingrain imports. Usage: keras_models.py FOLDER [NAME...]"""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers


def chain(shape, *steps, batch=None, dtype="float32"):
    x = y = keras.Input(shape, batch_size=batch, dtype=dtype)
    for step in steps:
        y = step(y)
    return keras.Model(x, y)


def classifier(batch=None):
    return chain(
        (12, 10, 3),
        layers.Rescaling(0.5, -1),
        layers.Conv2D(16, 3, 2, "same"),
        layers.BatchNormalization(),
        layers.ReLU(6),
        layers.SeparableConv2D(8, (3, 2), depth_multiplier=2, activation="relu"),
        layers.BatchNormalization(),
        layers.MaxPooling2D(2, 1),
        layers.Flatten(),
        layers.Dense(32, "tanh"),
        layers.Dense(5, "softmax"),
        batch=batch,
    )


def images():
    x = keras.Input((8, 8, 4))
    a = layers.Conv2D(8, 3, padding="same", dilation_rate=2, activation="silu")(x)
    b = layers.Conv2D(4, 3, groups=2)(layers.ZeroPadding2D(((0, 2), (1, 1)))(a))
    b = layers.PReLU(shared_axes=[1, 2])(b)
    gate = layers.Conv2D(4, 1, activation="hard_sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(b))
    c = layers.AveragePooling2D(3, 2, "same")(layers.Concatenate()([b * gate, x]))
    c = layers.GroupNormalization(2)(c)
    ups = [
        layers.Conv2DTranspose(3, 3, 2, "same", activation="elu")(c),
        layers.Cropping2D(((1, 0), (0, 1)))(layers.Conv2DTranspose(2, 3, 2)(c)),
        layers.UpSampling2D()(c),
        layers.UpSampling2D(interpolation="bilinear")(c),
        keras.ops.pad(layers.Cropping2D(1)(b), ((0, 0), (1, 1), (2, 0), (0, 0)), "reflect"),
    ]
    return keras.Model(x, layers.Conv2D(3, 1, activation="softmax")(layers.LeakyReLU(0.1)(layers.Concatenate()(ups))))


def signals():
    return chain(
        (20, 3),
        layers.Conv1D(8, 3, padding="causal", activation="gelu"),
        layers.Conv1D(6, 3, padding="causal", dilation_rate=2, activation="hard_silu"),
        layers.MaxPooling1D(),
        layers.Conv1DTranspose(4, 3, 2, "same", activation="softplus"),
        layers.DepthwiseConv1D(3, activation="selu"),
        layers.UpSampling1D(),
        layers.AveragePooling1D(3),
        layers.Permute((2, 1)),
        layers.GlobalMaxPooling1D(),
        layers.Dense(1, "sigmoid"),
    )


def transformer(batch=None):
    tokens = keras.Input((6,), batch_size=batch, dtype="int32")
    x = layers.Embedding(10, 8)(tokens)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True))
    x = layers.RMSNormalization()(x + layers.Dense(8)(layers.Dense(16, "gelu")(x)))
    return keras.Model(tokens, layers.Dense(4, "log_softmax")(layers.GlobalAveragePooling1D()(x)))


def twins():
    """One encoder for two inputs."""
    inputs = [keras.Input((7,)), keras.Input((7,))]
    encoder = keras.Sequential([layers.Dense(6, "relu"), layers.Dense(4), layers.UnitNormalization()])
    a, b = map(encoder, inputs)
    parts = [keras.ops.abs(a - b), layers.Dot(1)([a, b]), layers.Maximum()([a, b]), layers.Average()([a, b])]
    return keras.Model(inputs, layers.Dense(2)(layers.Concatenate()(parts)))


def recurrent():
    return chain(
        (5, 3),
        layers.Bidirectional(layers.LSTM(4, return_sequences=True)),
        layers.SimpleRNN(3, return_sequences=True),
        layers.GRU(4),
        layers.Dense(2),
        batch=1,
    )


class Control(layers.Layer):
    def build(self, shape):
        self.parts = [self.add_weight(shape=(shape[-1], shape[-1])) for _ in range(3)]

    def call(self, x):
        up, down, again = self.parts
        x = tf.cond(tf.reduce_mean(x) > 0, lambda: tf.tanh(x @ up), lambda: tf.sigmoid(x @ down))
        x = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ again) + y), (0, x))[1]
        return tf.while_loop(lambda y: tf.reduce_sum(y * y) < 50, lambda y: (y * 1.5,), (x,))[0]

    def compute_output_shape(self, shape):
        return shape


def control(batch=None):
    return chain((4,), layers.Dense(4), Control(), layers.Dense(2), batch=batch)


class Apply(layers.Layer):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def call(self, x):
        return self.function(x)


def gathered(parts):
    return tf.concat([tf.reshape(tf.cast(part, tf.float32), (tf.shape(part)[0], -1)) for part in parts], 1)


def moves(x):
    """Of [batch, 4, 6, 4]."""
    rows = tf.unstack(x, axis=1)
    resize = tf.compat.v1.image
    return gathered([
        x[:, ::-1, 1:5:2, -1], x[..., None, 1:], x[:, 2], tf.slice(x, [0, 1, 2, 0], [-1, 2, -1, 3]),
        tf.stack([rows[3], rows[0]], -1), tf.split(x, [1, -1, 2], 2)[1], tf.reverse(x, [1, 2]),
        tf.tile(x[:, :2, :2], [1, 1, 2, 1]), tf.gather(x, [[3, 0], [1, 1]], axis=2), tf.squeeze(x[:, :1], 1),
        tf.nn.space_to_depth(x, 2), tf.nn.depth_to_space(x, 2), tf.transpose(x, [0, 3, 1, 2]),
        tf.pad(x, [[0, 0], [2, 1], [0, 0], [0, 3]], "SYMMETRIC"),
        tf.pad(x, [[0, 0], [0, 1], [1, 0], [0, 0]], constant_values=0.5),
        resize.resize_bilinear(x, (5, 9)), resize.resize_bilinear(x, (5, 9), align_corners=True),
        resize.resize_nearest_neighbor(x, (7, 5)), resize.resize_nearest_neighbor(x, (7, 4), align_corners=True),
        tf.image.resize(x, (7, 5), "nearest"),
    ])  # fmt: skip


def functions(x):
    """Of [batch, 3, 4]."""
    a, b, positive = x[:, 0], x[:, 1], tf.abs(x) + 0.5
    return gathered([
        tf.pow(positive, x), tf.sqrt(positive), -tf.math.log(positive), tf.minimum(a, b), tf.add_n([a, b, x[:, 2]]),
        tf.floor(3 * x), tf.math.ceil(3 * x), tf.sign(x), tf.math.floordiv(x, 0.3), tf.math.floormod(x, 0.3),
        tf.clip_by_value(2 * x, -1, 1), tf.clip_by_value(x, 0, 1), tf.nn.gelu(x, approximate=True),
        tf.where((a >= b) | ~(a <= 0.1), a, tf.zeros_like(b)), tf.reduce_any(x > 0.5, 2), tf.reduce_all(x < 0.5, 1),
        tf.reduce_prod(x, 1), tf.reduce_min(x, 2, keepdims=True), tf.one_hot(tf.argmax(x, 2), 4),
        tf.not_equal(tf.argmin(x, 1), 1), tf.matmul(x, x, transpose_a=True), tf.nn.softmax(x, 1),
    ])  # fmt: skip


def frames(batch=None):
    """A convolution and a pool of each image in a sequence."""

    def in_one_batch(x):
        return tf.reshape(x, (-1, 7, 6, 2))

    steps = Apply(in_one_batch), layers.Conv2D(3, 3, 2, "same"), layers.AveragePooling2D(2, 1, "same")
    return chain((3, 7, 6, 2), *steps, Apply(lambda x: tf.reshape(x, (-1, 108))), layers.Dense(2), batch=batch)


def sampler():
    """The ordinary tests' model."""
    return chain(
        (6, 5, 2),
        layers.Conv2D(4, (3, 2), 2, "same", activation="relu"),
        layers.BatchNormalization(),
        layers.DepthwiseConv2D(2),
        layers.Flatten(),
        layers.Dense(4),
        Control(),
        layers.Dense(3, "softmax"),
        batch=1,
    )


def as_float16(converter):
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.target_spec.supported_types = [tf.float16]


def as_int8(converter, model, ports):
    """`ports` is the type of its input and output."""
    random, shape = np.random.default_rng(2), (model.input_shape[0] or 1, *model.input_shape[1:])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([random.uniform(-1, 1, shape).astype("float32")] for _ in range(20))
    converter.inference_input_type = converter.inference_output_type = ports


def inception():
    """Scales that a concatenation, pools and a pad tie together, a gate and a shortcut."""
    x = keras.Input((8, 8, 3))
    stem = layers.Conv2D(8, 3, padding="same", activation="relu")(x)
    wide = layers.DepthwiseConv2D(3, activation="relu6")(layers.ZeroPadding2D()(stem))
    y = layers.Concatenate()([layers.Conv2D(4, 1)(wide), layers.MaxPooling2D(3, 1, "same")(stem)])
    y = y * layers.Conv2D(12, 1, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    y = layers.AveragePooling2D(2)(y + layers.Conv2D(12, 1, activation="hard_silu")(y))
    return keras.Model(x, layers.Dense(4)(layers.Flatten()(y)))


MODELS = {
    "classifier": classifier,
    "classifier_batch_1": lambda: classifier(1),
    "classifier_batch_4": lambda: classifier(4),
    "classifier_float16": classifier,
    "classifier_untrained": classifier,
    "images": images,
    "signals": signals,
    "transformer": transformer,
    "transformer_batch_3": lambda: transformer(3),
    "twins": twins,
    "recurrent": recurrent,
    "control": control,
    "control_batch_1": lambda: control(1),
    "moves": lambda: chain((4, 6, 3), layers.Dense(4), Apply(moves)),
    "functions": lambda: chain((3, 5), layers.Dense(4), Apply(functions)),
    "frames": frames,
    "frames_batch_2": lambda: frames(2),
    "sampler_float16": sampler,
    "classifier_int8": classifier,
    "classifier_int8_of_uint8": classifier,
    "images_int8": images,
    "inception_int8": inception,
    "inception_int8_of_float32": inception,
    "signals_int8_of_float32": signals,
    "mobilenet_v2": lambda: keras.applications.MobileNetV2(weights=None),
}


def disturb(model):
    """Leaves no two weights equal, as training would, and gives batch norms the statistics of real activations."""
    random = np.random.default_rng(1)
    for weight in model.trainable_weights:
        if np.ptp(weight.numpy()) == 0:
            weight.assign_add(random.uniform(-0.2, 0.2, weight.shape).astype("float32"))
    norms = [layer for layer in model.layers if isinstance(layer, layers.BatchNormalization)]
    for norm in norms:
        norm.momentum = 0.0
    if norms:
        model(random.uniform(-1, 1, (model.input_shape[0] or 4, *model.input_shape[1:])), training=True)


def convert(name: str) -> bytes:
    keras.utils.set_random_seed(1)
    model = MODELS[name]()
    if not name.endswith("_untrained"):
        disturb(model)
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if name.endswith("_float16"):
        as_float16(converter)
    if "_int8" in name:
        as_int8(converter, model, tf.as_dtype(name.partition("_of_")[2] or "int8"))
    return converter.convert()


if __name__ == "__main__":
    tf.config.threading.set_intra_op_parallelism_threads(1)
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for wanted in sys.argv[2:] or MODELS:
        (folder / f"{wanted}.tflite").write_bytes(convert(wanted))
