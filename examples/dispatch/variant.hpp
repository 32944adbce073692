/// The one function that is compiled for each instruction set. Only plain data crosses this line.
#pragma once

struct outcome {
    int lanes;
    float first_loss;
    float last_loss;
};

extern "C" void learn(outcome& result);
