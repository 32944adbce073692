#include "board.hpp"

#include <iostream>

void board::print(const char* letters) { std::cout << letters; }

int main() { return fine_tune() ? 0 : 1; }
