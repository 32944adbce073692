/// Any bytes as a table of text, and as a stored encoding of one. What opens gives UTF-8, the same from the disk as
/// from memory, and finite inputs for a model.
#include "fuzzed_file.hpp"

#include <ingrain/io/table_model.hpp>

namespace {

namespace ig = ingrain;

void require(bool holds) {
    if (!holds) std::abort();
}

void check_encoding(const ig::table_encoding& encoding, const ig::record_file& file) {
    require(ig::table_encoding::parse(encoding.json()).json() == encoding.json());
    auto matched = encoding.try_match(file);
    std::vector<float> values(encoding.width(), NAN);
    for (std::size_t row = 0; matched && row < file.size(); ++row)
        if (encoding.encode(file, matched.value(), {&row, 1}, values.data()))
            require(std::ranges::all_of(values, [](float each) { return std::isfinite(each); }));
    require(std::ranges::all_of(encoding.factors(), [](float each) { return std::isfinite(each); }));
}

void check_table(const std::string& path, ig::record_options chosen) {
    auto opened = ig::record_file::try_open(path, chosen);
    if (!opened) return require(opened.message().starts_with(path));
    const ig::record_file& file = opened.value();
    const auto columns = ig::detail::natural_order(file.columns().size());
    chosen.memory_limit = 16;
    require(ig::record_file::open(path, chosen).fingerprint(columns) == file.fingerprint(columns));
    if (auto labels = ig::try_labels_in(file, 0)) {
        const auto classes = ig::class_names::of(labels.value());
        for (const std::string& each : labels.value()) require(classes.index_of(each).has_value());
    }
    if (auto fitted = ig::table_encoding::try_fit(file, columns, ig::detail::natural_order((file.size() + 1) / 2)))
        check_encoding(fitted.value(), file);
}

} // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    const support::fuzzed_file file(data, size);
    check_table(file.path(), {});
    check_table(file.path(), {.header = true, .wanted = {"a"}});
    if (auto stored = ig::table_encoding::try_parse(ig::detail::as_text({data, size}))) {
        const std::string_view row = "a,b\n1,x\n";
        const support::fuzzed_file other(reinterpret_cast<const std::uint8_t*>(row.data()), row.size());
        check_encoding(stored.value(), ig::record_file::open(other.path()));
    }
    return 0;
}
