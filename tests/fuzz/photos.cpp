/// Any bytes as a photo and as a preprocessor_config.json: what is accepted fills its input.
#include "fuzzed_file.hpp"

#include <ingrain/io/photos.hpp>

namespace ig = ingrain;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const support::fuzzed_file file(data, size);
    ig::photo_options options{
        .height = 5, .width = 7, .scaling = ig::unit_pixels(), .crop = 0.6, .augment = true, .threads = 1};
    if (auto read = ig::detail::photos::read_preprocessor_file(file.path(), options)) options = read.value();

    const ig::photo_files photos({file.path()}, options);
    std::vector<float> pixels(photos.sample_size(), -1);
    const bool decoded = photos.gather(std::array<std::size_t, 1>{}, pixels.data(), 0).ok();
    if (decoded && std::ranges::min(pixels) < 0) std::abort();
    return 0;
}
