/// The microcontroller's side: start-up, and output by semihosting. Nothing defines _sbrk, so malloc cannot be linked.
#include "board.hpp"

#include <ingrain/base/text.hpp>

#include <algorithm>
#include <cmath>
#include <ios>
#include <new>
#include <span>

extern "C" {

// From mps2.ld and reset.S.
extern char stack_start[], stack_end[], data_in_flash[], data_start[], data_end[], bss_start[], bss_end[];
extern void (*constructors_start[])(), (*constructors_end[])();
void semihost(int operation, const void* argument);
}

namespace {

enum semihosting : std::uint8_t { write_letter = 0x03, write_text = 0x04, exit_with_status = 0x20 };

[[noreturn]] void stop(std::uint32_t status) {
    constexpr std::uint32_t application_exit = 0x20026;
    const std::uint32_t reason[]{application_exit, status};
    for (;;) semihost(exit_with_status, reason);
}

} // namespace

void board::print(const char* letters) { semihost(write_text, letters); }

// xtensor includes <iostream>, whose start-up code would bring in locales, stdio and with them the heap.
std::ios_base::Init::Init() = default;
std::ios_base::Init::~Init() = default;

// A trainer asks for these only for a region that it was not given, and then fails with a message.
void* operator new(std::size_t /*size*/, std::align_val_t /*alignment*/, const std::nothrow_t& /*tag*/) noexcept {
    return nullptr;
}
void operator delete(void* /*block*/, std::align_val_t /*alignment*/) noexcept {} // NOLINT(misc-new-delete-overloads)

extern "C" {

// A call that fails, other than a `try_` form, writes its message and aborts.
int write(int /*file*/, const char* letters, std::size_t count) {
    for (const char& letter : std::span(letters, count)) semihost(write_letter, &letter);
    return static_cast<int>(count);
}
void abort() { stop(2); }

// Only to match the host: newlib's own differ from glibc's in the last bit, and training magnifies that.
float expf(float x) { return static_cast<float>(std::exp(static_cast<double>(x))); }
float logf(float x) { return static_cast<float>(std::log(static_cast<double>(x))); }

void report_fault() {
    board::print("fault\n");
    stop(3);
}

void start() {
    std::copy_n(data_in_flash, data_end - data_start, data_start);
    std::fill(bss_start, bss_end, 0);
    for (const auto construct : std::span(constructors_start, constructors_end)) construct();

    constexpr char unused = 0x5a;
    constexpr std::size_t own_frame = 512;
    std::fill_n(stack_start, board::stack_bytes - own_frame, unused);
    const bool learnt = fine_tune();
    const char* const deepest = std::find_if(stack_start, stack_end, [](char each) { return each != unused; });
    board::print(ingrain::text<40>{"stack ", stack_end - deepest, " bytes\n"}.c_str());
    stop(learnt ? 0 : 1);
}
}
