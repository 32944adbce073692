/// Any bytes as JSONL or plain text: a file that opens gives every example, as opening described it.
#include "fuzzed_file.hpp"

#include <ingrain/text/examples.hpp>

namespace ig = ingrain;

namespace {

ig::text_format fixture_format() {
    namespace fs = std::filesystem;
    const fs::path data = fs::absolute(__FILE__).parent_path() / "../fixtures/data";
    const fs::path folder = fs::temp_directory_path() / ("ingrain-fuzz-" + std::to_string(::getpid()));
    fs::copy(data / "tokenizers/llama3", folder);
    fs::copy(data / "chats/llama3.jinja", folder / "chat_template.jinja");
    ig::text_format format = ig::text_format::read(folder);
    fs::remove_all(folder);
    return format;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const ig::text_format format = fixture_format();
    const support::fuzzed_file file(data, size);
    auto opened = ig::example_file::try_open(file.path(), format, {.max_length = 200});
    for (std::size_t at = 0; opened && at < opened.value().size(); ++at) {
        const auto [ids, labels] = opened.value().at(at);
        const auto fits = [](ig::token id, ig::token label) { return label == id || label == ig::not_counted; };
        if (std::ssize(ids) != opened.value().length(at) || !std::ranges::equal(ids, labels, fits)) std::abort();
    }
    return 0;
}
