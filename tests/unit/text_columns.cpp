#include "support/scratch_folder.hpp"

#include <ingrain/text/text_column.hpp>

namespace text_column_tests {
namespace {

namespace ig = ingrain;
using support::check_failure;
using ids = std::vector<ig::token>;

std::string folder_of(const std::string& style) { return INGRAIN_FIXTURES "/tokenizers/" + style; }

struct reviews : support::scratch_folder {
    const std::string sentence = "the cat and the dog sat on the mat";
    const ig::record_file file =
        ig::record_file::open(holding("text,topic\n" + sentence + ",pets\na,letters\n,Pets\n"));
    const ig::tokenizer bert = ig::tokenizer::read(folder_of("bert"));

    /// BERT's tokenizer.json with more members, beside that configuration.
    ig::tokenizer changed(const char* members, const char* config) const {
        auto tree = nlohmann::json::parse(support::content_of(folder_of("bert") + "/tokenizer.json"));
        tree.update(nlohmann::json::parse(members));
        holding(config, "tokenizer_config.json");
        return ig::tokenizer::from_bundle(ig::tokenizer::bundle(holding(tree.dump(2), "tokenizer.json")));
    }

    static ids row_of(const ig::text_column& texts, std::size_t row, int length) {
        ids found(static_cast<std::size_t>(length), -1);
        texts.gather({&row, 1}, length, found.data(), nullptr, nullptr).check();
        return found;
    }
};

TEST_CASE_FIXTURE(reviews, "text column: cut inside the special tokens, and padded") {
    const ids whole = bert.encode(sentence), one = bert.encode("a");
    const auto texts = ig::text_column::create(file, 0, bert, 4);
    CHECK(texts.longest() == 4);
    CHECK(texts.cut() == 1);
    CHECK(texts.blank() == 1);
    CHECK(row_of(texts, 0, 4) == ids{whole[0], whole[1], whole[2], whole.back()});
    CHECK(row_of(texts, 1, 4) == ids{one[0], one[1], one[2], bert.special("pad_token").value_or(-1)});
    CHECK(texts.fingerprint() != ig::text_column::create(file, 0, bert, 5).fingerprint());

    ids mask(8, -1), types(8, -1);
    const std::array<std::size_t, 2> rows{2, 0};
    texts.gather(rows, 4, nullptr, mask.data(), types.data()).check();
    CHECK(mask == ids{1, 1, 0, 0, 1, 1, 1, 1});
    CHECK(types == ids(8, 0));
    check_failure(texts.gather(rows, 3, nullptr, nullptr, nullptr), {"4 tokens", "length of 3"});
    check_failure(ig::text_column::try_create(file, 0, bert, 2), {"max_length is 2"});
    check_failure(ig::text_column::try_create(file, 0, ig::tokenizer::read(folder_of("gpt2"))),
                  {"line 4", "no tokens"});
}

TEST_CASE_FIXTURE(reviews, "text column: lengths, sides and padding from the tokenizer's files") {
    const char* const members = R"({"truncation": {"max_length": 4, "direction": "Left"}, "padding": {"pad_id": 7}})";
    const ig::tokenizer alone = changed(members, R"({"model_max_length": 1000000000000000019884624838656})");
    CHECK(alone.max_length() == 4);
    const ids whole = alone.encode(sentence);
    CHECK(row_of(ig::text_column::create(file, 0, alone), 0, 5) ==
          ids{whole[0], whole.end()[-3], whole.end()[-2], whole.back(), 7});
    CHECK(changed(members, R"({"model_max_length": 512})").max_length() == 512);
    CHECK_FALSE(changed("{}", "{}").max_length());
}

TEST_CASE_FIXTURE(reviews, "labelled texts: a batch is as long as its longest") {
    static_assert(ig::dataset<ig::labelled_texts<>>);
    const auto texts = ig::text_column::create(file, 0, bert);
    const auto data = ig::labelled_texts<true>::create(texts, file, 1, ig::class_names({"pets", "letters"}));
    ig::labelled_texts<true>::batch_type batch;
    data.gather(std::array<std::size_t, 2>{1, 2}, batch).check();
    const auto& [tokens, mask, types, labels] = batch;
    CHECK(tokens.shape()[1] == 3);
    CHECK(ids(tokens.data(), tokens.data() + 3) == bert.encode("a"));
    CHECK(ids(mask.data(), mask.data() + mask.size()) == ids{1, 1, 1, 1, 1, 0});
    CHECK(types.size() == 6);
    CHECK(ids(labels.data(), labels.data() + labels.size()) == ids{1, 0});
    check_failure(ig::labelled_texts<>::try_create(texts, file, 1, ig::class_names({"pets"})), {"line 3", "'letters'"});
}

TEST_CASE_FIXTURE(reviews, "the code in docs/text.md") {
    const std::string path = file.path(), folder = folder_of("bert");

    const auto table = ig::record_file::open(path, {.wanted = {"text", "topic"}});
    const auto texts = ig::text_column::create(table, table.column("text"), ig::tokenizer::read(folder), 128);
    const auto data = ig::labelled_texts<>::create(texts, table, table.column("topic"));

    CHECK(data.classes().names() == std::vector<std::string>{"Pets", "letters"});
}

TEST_CASE("a bundled tokenizer is the same") {
    for (const char* style : {"bert", "gemma", "gpt2", "llama2", "llama3", "qwen", "smollm2"}) {
        CAPTURE(style);
        const auto read = ig::tokenizer::read(folder_of(style));
        const auto bundled = ig::tokenizer::from_bundle(ig::tokenizer::bundle(folder_of(style)));
        const std::string letters = " Hello, \"wörld\" \\ 123\n<s>";
        CHECK(bundled.encode(letters) == read.encode(letters));
        CHECK(bundled.size() == read.size());
        CHECK(bundled.special("eos_token") == read.special("eos_token"));
    }
    check_failure(ig::tokenizer::try_from_bundle("[]"), {"not a JSON object"});
    check_failure(ig::tokenizer::try_from_bundle("{}"), {"tokenizer.json", "bundle"});
}

} // namespace
} // namespace text_column_tests
