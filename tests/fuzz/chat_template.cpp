/// Any bytes as a chat template: it is refused, or it writes UTF-8 within its limits.
#include <ingrain/text/jinja/from_json.hpp>
#include <ingrain/text/jinja/render.hpp>

namespace jinja = ingrain::detail::jinja;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    constexpr std::string_view json = R"({"bos_token": "<s>", "eos_token": "</s>", "add_generation_prompt": true,
        "messages": [{"role": "user", "content": " a\u00e9\ud83d\ude42\n"}, {"role": "assistant", "content": "b"}],
        "tools": [{"z": [1.5, null, -9223372036854775808, 18446744073709551616], "a": {}}]})";
    static const jinja::value variables = jinja::from_json(json).value();
    constexpr jinja::limits most{.steps = 20'000, .bytes = 100'000};
    auto body = jinja::parse(ingrain::detail::as_text({data, size}));
    if (!body) return 0;
    auto made = jinja::render(body.value(), *variables.held, {}, most);
    if (!made) return 0;
    const std::string& letters = made.value().letters;
    if (letters.size() > most.bytes || jinja::valid_prefix(letters) < letters.size()) std::abort();
    return 0;
}
