"""Makes the files that the ordinary tests and the fuzzer start from. Usage: fixtures.py KERAS_FOLDER

KERAS_FOLDER is what keras_models.py wrote.
"""

import sys
from pathlib import Path

import assembled_models
from quantized import Device
from runtime import Runtime

HERE = Path(__file__).parent
SEEDS = HERE.parent / "fuzz/seeds/lite"
CONVERTED = [
    "control", "frames_batch_2", "functions", "images", "inception_int8", "moves", "recurrent", "sampler_float16",
    "transformer_batch_3", "twins",
]  # fmt: skip

if __name__ == "__main__":
    SEEDS.mkdir(exist_ok=True)
    for name in CONVERTED:
        (SEEDS / f"{name}.tflite").write_bytes((Path(sys.argv[1]) / f"{name}.tflite").read_bytes())
    for name, make in assembled_models.MODELS.items():
        (SEEDS / f"{name}.tflite").write_bytes(make())
    sampler = Runtime(SEEDS / "sampler_float16.tflite")
    inputs = sampler.random_inputs(6)
    inputs[0].tofile(HERE / "sampler_input.f32")
    sampler.predict(inputs, 1).tofile(HERE / "sampler_output.f32")
    inception = Device(SEEDS / "inception_int8.tflite")
    images = inception.random_inputs()[:6]
    images.tofile(HERE / "inception_input.f32")
    inception.predict(images).tofile(HERE / "inception_output.f32")
