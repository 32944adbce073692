/// Any bytes as a GGUF file: a model, its tokenizer and template, and an adapter for the model among the seeds.
#include "fuzzed_file.hpp"

#include <ingrain/language/gguf/adapter_file.hpp>
#include <ingrain/text/chat_template.hpp>

namespace ig = ingrain;
namespace gguf = ig::detail::gguf;

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

void check_tensors(const gguf::file& file) {
    const std::span<const std::byte> all = std::as_bytes(file.content().bytes());
    const std::byte* end = all.data();
    for (const gguf::tensor_entry& each : file.tensors()) {
        require(each.bytes.data() >= end && each.bytes.data() + each.bytes.size() <= all.data() + all.size());
        end = each.bytes.data() + each.bytes.size();
    }
}

void check_tokenizer(const ig::tokenizer& words) {
    constexpr std::string_view letters = "th the<s> A\xC3\xA9 12";
    auto encoded = words.try_encode_with_spans(letters);
    if (!encoded) return;
    for (const ig::token id : encoded.value().ids) require(id >= 0 && std::cmp_less(id, words.size()));
    for (const ig::token_span& span : encoded.value().spans)
        require(span.begin <= span.end && span.end <= letters.size());
    const std::string text = words.decode(encoded.value().ids);
    require(ig::detail::tokenizing::valid_prefix(text) == text.size());
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    static const ig::language_model base = ig::language_model::read("seeds/gguf/llama.gguf");
    const support::fuzzed_file given(data, size);
    auto file = gguf::file::open(given.path());
    if (!file) return 0;
    check_tensors(file.value());
    if (auto model = ig::language_model::try_read(given.path())) static_cast<void>(model.value().try_generation());
    if (auto format = ig::text_format::try_read(given.path())) check_tokenizer(format.value().tokenizer());
    if (auto layers = gguf::read_adapter(given.path(), base))
        require(gguf::peft_config_of(base, layers.value()).is_object());
    return 0;
}
