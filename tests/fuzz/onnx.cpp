/// Any bytes as an ONNX file: whatever imports also gives a header, and can be written back.
#include "fuzzed_model.hpp"

#include <ingrain/io/models/onnx/import/read.hpp>

namespace ig = ingrain;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace ig::detail::importing;
    const auto bytes = std::make_shared<const ig::detail::file_bytes>(data, data + size);
    const std::string path = "no such folder/fuzzed"; // So it has no external data, which saving would put in /dev.
    const auto read = [&](importer& in) { from_onnx::read_onnx(in, path, bytes); };
    const ig::import_options options = options_for(size);
    auto opened = file_access::make(path, described(path, options, read));
    if (!opened) return 0;

    ig::model_file& file = opened.value();
    for (const ig::model_parameter& each : file.parameters()) {
        std::vector<float> values = file.values(each.name);
        values.front() = static_cast<float>(each.name.size());
        if (each.kind != ig::parameter_kind::constant) file.assign(each.name, values);
    }
    check_builds(file, size);
    change_metadata(file, size);
    static_cast<void>(file.try_save("/dev/null"));
    return 0;
}
