/// Any bytes as a .tflite or .circle file: whatever imports also gives a header, builds, and can be written back.
#include "fuzzed_model.hpp"

#include <ingrain/io/models/lite/reader.hpp>

namespace ig = ingrain;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ig::detail::importing;
    const auto bytes = std::make_shared<const ig::detail::file_bytes>(data, data + size);
    for (const auto& [position, width] : ig::detail::lite::zip::offsets(*bytes))
        if (position + width > size) std::abort();
    if (!ig::detail::lite::is_lite(*bytes)) return 0;
    const ig::import_options options = options_for(size);
    auto file = file_access::make(
        "fuzzed", described("fuzzed", options, [&](importer& in) { ig::detail::lite::read_lite(in, bytes); }));
    if (!file) return 0;
    check_builds(file.value(), size);
    if (size % 2 == 0) file.value().training() = ig::training_settings{.trainable_operators = {0, 1}};
    for (const ig::model_parameter& each : file.value().parameters())
        if (each.kind != ig::parameter_kind::constant)
            file.value().assign(each.name,
                                std::vector<float>(at(each.shape.size()), static_cast<float>(each.name.size())));
    change_metadata(file.value(), size);
    static_cast<void>(file.value().try_save("/dev/null"));
    return 0;
}
