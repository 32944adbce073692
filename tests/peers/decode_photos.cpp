/// Writes the photos in a folder as ImageNet's recipe crops them, from 0 to 255, and prints the CPU time that it took.
///
/// Usage: decode_photos FOLDER OUT.npy
#include <ingrain/io/npy.hpp>
#include <ingrain/io/photos.hpp>

#include <ctime>
#include <iostream>

namespace ig = ingrain;

int main(int count, char** arguments) {
    if (count != 3) return 2;
    const ig::photo_files photos(ig::list_photos(arguments[1]).paths(),
                                 {.scaling = ig::raw_pixels(), .crop = 0.875, .augment = true});
    std::vector<std::size_t> all(photos.size());
    std::iota(all.begin(), all.end(), std::size_t{0});
    auto pixels = ig::array<float>::from_shape({photos.size(), 224, 224, 3});
    pixels.fill(0);

    std::clock_t last = std::clock();
    const auto report = [&](const char* what, const ig::status& outcome) {
        outcome.check();
        const std::clock_t now = std::clock();
        const double seconds = static_cast<double>(now - std::exchange(last, now)) / CLOCKS_PER_SEC;
        std::cout << what << ' ' << 1000 * seconds / static_cast<double>(photos.size()) << " ms; ";
    };
    report("check", photos.try_check());
    report("augmented", photos.gather(all, pixels.data(), 0));
    report("plain", photos.gather(all, pixels.data()));
    ig::write_npy(arguments[2], pixels);
}
