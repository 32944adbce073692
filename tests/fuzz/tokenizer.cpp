/// Up to its first NUL, the input is both tokenizer.json and tokenizer_config.json, whose keys differ. The rest is a
/// text to encode, and ids to decode.
#include "fuzzed_file.hpp"

#include <ingrain/text/tokenizer.hpp>

namespace ig = ingrain;
namespace tokenizing = ig::detail::tokenizing;

namespace {

void require(bool holds) {
    if (!holds) std::abort();
}

void check_decoding(const ig::tokenizer& tokenizer, const std::vector<ig::token>& ids) {
    ig::text_stream stream(tokenizer);
    std::string all;
    for (const ig::token id : ids) {
        const std::string piece = stream.push(id);
        require(tokenizing::valid_prefix(piece) == piece.size());
        all += piece;
    }
    all += stream.finish();
    require(all == tokenizer.decode(ids) && tokenizing::valid_prefix(all) == all.size());
}

void check_encoding(const ig::tokenizer& tokenizer, std::string_view letters) {
    auto encoded = tokenizer.try_encode_with_spans(letters);
    if (!encoded) return;
    const ig::encoding& got = encoded.value();
    require(got.ids.size() == got.spans.size());
    for (const ig::token id : got.ids) require(id >= 0 && std::cmp_less(id, tokenizer.size()));
    for (const ig::token_span& span : got.spans) require(span.begin <= span.end && span.end <= letters.size());
    check_decoding(tokenizer, got.ids);
}

/// Most changes to a text break its UTF-8.
std::string without_invalid_bytes(std::string_view bytes) {
    std::string letters;
    while (!bytes.empty()) {
        const std::size_t valid = tokenizing::valid_prefix(bytes);
        letters += bytes.substr(0, valid);
        bytes.remove_prefix(std::min(valid + 1, bytes.size()));
    }
    return letters;
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const std::string_view input = ig::detail::as_text({data, size});
    const std::size_t cut = std::min(input.find('\0'), size);
    const support::fuzzed_file file(data, cut);
    static_cast<void>(ig::tokenizer::try_from_bundle(input));
    auto made = tokenizing::folder_reader::read({file.path(), file.path(), "", "", ""});
    if (!made) return 0;
    const ig::tokenizer tokenizer(made.value());
    const std::string bundled = tokenizing::bundle_of({file.path(), file.path(), "", "", ""}).value();
    require(ig::tokenizer::from_bundle(bundled).size() == tokenizer.size());
    const std::string_view rest = input.substr(cut);
    check_encoding(tokenizer, rest);
    check_encoding(tokenizer, without_invalid_bytes(rest));
    std::vector<ig::token> ids;
    for (const char byte : rest) ids.push_back(static_cast<unsigned char>(byte) % 32 - 1);
    check_decoding(tokenizer, ids);
    return 0;
}
