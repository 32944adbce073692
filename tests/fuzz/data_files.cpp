/// Any bytes as .npy, IDX and CSV: each reader refuses them by name, or gives the same from the disk as from memory.
#include "fuzzed_file.hpp"

#include <ingrain/io/data_file.hpp>

namespace {

namespace ig = ingrain;

void check(const std::string& path, const std::function<ig::result<ig::array_file>(std::size_t)>& open) {
    auto held = open(ig::default_memory_limit);
    if (!held) return held.message().starts_with(path) ? void() : std::abort();
    const auto values = held.value().read<double>(), streamed = open(16).value().read<double>();
    const auto bytes = [](const ig::array<double>& all) { return std::as_bytes(std::span(all.data(), all.size())); };
    if (values.shape() != streamed.shape() || !std::ranges::equal(bytes(values), bytes(streamed))) std::abort();
    static_cast<void>(held.value().try_read<std::int32_t>());
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const support::fuzzed_file file(data, size);
    const std::string path = file.path();
    check(path, [&](std::size_t limit) { return ig::try_open_npy(path, limit); });
    check(path, [&](std::size_t limit) { return ig::try_open_idx(path, limit); });
    check(path, [&](std::size_t limit) { return ig::try_open_data(path, limit); });
    check(path, [&](std::size_t limit) { return ig::try_open_csv(path, {.without = {"a"}, .memory_limit = limit}); });
    check(path, [&](std::size_t limit) {
        return ig::try_open_csv(path, {.columns = {"-1"}, .header = true, .memory_limit = limit});
    });
    return 0;
}
