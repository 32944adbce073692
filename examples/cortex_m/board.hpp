/// All that the program asks of where it runs: mps2.cpp on the microcontroller, host.cpp elsewhere.
#pragma once

#include <cstddef>

namespace board {

// As in mps2.ld.
inline constexpr std::size_t ram_bytes = 256 << 10;
inline constexpr std::size_t stack_bytes = 16 << 10;

void print(const char* letters);

} // namespace board

/// Returns whether the model has learnt.
bool fine_tune();
