#include "inputs.hpp"

#include <ingrain/text/text_column.hpp>

#include <iostream>

namespace ingrain::cli {
namespace {

enum class text_part_of : std::uint8_t { ids, mask, types };

/// By the names that transformers and TensorFlow Hub give, within whatever a converter adds to them.
text_part_of part_for(const model_file& model, const model_port& port) {
    const std::string label = lower_case(port.name);
    const auto has = [&](std::string_view part) { return label.find(part) != std::string::npos; };
    if (port.shape.rank == 2 && port.shape.batched) {
        if (has("attention_mask") || has("input_mask")) return text_part_of::mask;
        if (has("type_ids") || has("segment_ids")) return text_part_of::types;
        if (has("input_ids") || has("word_ids") || model.inputs().size() == 1) return text_part_of::ids;
    }
    refuse(model.path(),
           ": a text fills inputs of [batch, length] named input_ids, attention_mask and token_type_ids, and it has ",
           in_quotes(port.name), ' ', declared_shape(port));
}

class text_source final : public input_source {
public:
    text_source(const train_request& request, const model_file& model, const record_file& table, std::size_t column)
        : ports_(model.inputs()), column_(table.columns()[column]),
          bundle_(request.named.tokenizer.empty() ? model.metadata().notes.at(note::tokenizer)
                                                  : tokenizer::try_bundle(request.named.tokenizer).value()),
          texts_(open_column(request, model, table, column)) {
        for (const model_port& port : ports_) parts_.push_back(part_for(model, port));
        if (texts_.blank() > 0)
            std::cerr << "ingrain: " << table.path() << ": " << texts_.blank() << " of " << size()
                      << " texts are empty\n";
        if (texts_.cut() > 0)
            std::cerr << "ingrain: " << table.path() << ": " << texts_.cut() << " of " << size()
                      << " texts were cut to " << limit_ << " tokens\n";
    }

    std::size_t size() const override { return texts_.size(); }
    std::uint64_t check() const override { return texts_.fingerprint(); }
    /// Without a mask the padding changes the result, so there is always as much of it.
    bool by_length() const override { return !is_fixed() && std::ranges::count(parts_, text_part_of::mask) > 0; }

    std::vector<shape> shapes() const override { return std::vector(ports_.size(), shape{batch, length()}); }
    std::vector<dtype> elements() const override {
        std::vector<dtype> all;
        for (const model_port& port : ports_) all.push_back(port.element);
        return all;
    }

    void note_in(model_metadata& metadata) const override {
        metadata.notes[note::tokenizer] = bundle_;
        metadata.notes[note::text] = nlohmann::json{{"column", column_}, {"max_length", limit_}}.dump();
    }

    status gather(std::size_t column, std::span<const std::size_t> indices,
                  std::vector<std::int32_t>& values) const override {
        values.resize(indices.size() * static_cast<std::size_t>(length()));
        const auto place = [&](text_part_of part) { return parts_[column] == part ? values.data() : nullptr; };
        return texts_.gather(indices, length(), place(text_part_of::ids), place(text_part_of::mask),
                             place(text_part_of::types));
    }
    status gather(std::size_t column, std::span<const std::size_t> indices, std::vector<float>& values) const override {
        std::vector<std::int32_t> whole;
        const status read = gather(column, indices, whole);
        values.assign(whole.begin(), whole.end());
        return read;
    }

private:
    bool is_fixed() const { return ports_.front().dynamic_axes.empty(); }
    int length() const { return by_length() ? std::max(texts_.longest(), 2) : limit_; }

    text_column open_column(const train_request& request, const model_file& model, const record_file& table,
                            std::size_t column) {
        const tokenizer words = tokenizer::try_from_bundle(bundle_).value();
        const int usual =
            note_of(model, note::text).value("max_length", std::min(words.max_length().value_or(512), 512));
        limit_ = request.language.max_length.value_or(is_fixed() ? ports_.front().shape[-1] : usual);
        if (is_fixed() && limit_ != ports_.front().shape[-1])
            refuse("--max-length cannot change the length of ", model.path(), ", which is fixed at ",
                   ports_.front().shape[-1]);
        return text_column::try_create(table, column, words, limit_).value();
    }

    std::vector<model_port> ports_;
    std::vector<text_part_of> parts_;
    std::string column_, bundle_;
    int limit_ = 0;
    text_column texts_;
};

} // namespace

std::unique_ptr<input_source> open_texts(const train_request& request, const model_file& model,
                                         const record_file& table, std::size_t column) {
    return std::make_unique<text_source>(request, model, table, column);
}

} // namespace ingrain::cli
