/// Gives a fuzzer's input a path.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>

#include <sys/mman.h>

namespace support {

class fuzzed_file {
public:
    fuzzed_file(const std::uint8_t* data, std::size_t size) {
        if (!file_.write(std::as_bytes(std::span(data, size)))) std::abort();
    }

    std::string path() const { return "/proc/self/fd/" + std::to_string(file_.number()); }

private:
    ingrain::detail::descriptor file_{memfd_create("fuzzed", 0)};
};

} // namespace support
