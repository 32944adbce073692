/// Tokenizers against transformers' answers, which fixtures/tokenizer_styles.py records, and on bad files.
#include "support/scratch_folder.hpp"

#include <ingrain/text/tokenizer.hpp>

#include <thread>

namespace tokenizers_test {

namespace ig = ingrain;
using nlohmann::json;
using support::check_failure;
using id_list = std::vector<ig::token>;
using strings = std::vector<std::string>;

constexpr std::array styles{"smollm2", "gpt2", "llama2", "llama3", "qwen", "gemma", "bert"};

std::string fixture(const std::string& path) { return INGRAIN_FIXTURES "/tokenizers/" + path; }
ig::tokenizer of_style(const std::string& style) { return ig::tokenizer::read(fixture(style)); }

/// A style's tokenizer.json with a merge patch, beside no other file than the given configuration.
ig::result<ig::tokenizer> patched(const std::string& style, const std::string& patch, const char* config = "{}") {
    json tree = json::parse(support::content_of(fixture(style + "/tokenizer.json")));
    tree.merge_patch(json::parse(patch));
    const support::scratch_folder folder;
    folder.holding(config, "tokenizer_config.json");
    return ig::tokenizer::try_read(folder.holding(tree.dump(), "tokenizer.json"));
}

/// Gives each word that the pre-tokenizer makes as one unknown token.
ig::result<ig::tokenizer> splitting(const json& pattern, const char* behavior = "Isolated", bool invert = false) {
    const json split{{"type", "Split"}, {"pattern", pattern}, {"behavior", behavior}, {"invert", invert}};
    const json patch{{"normalizer", nullptr}, {"pre_tokenizer", split}, {"model", {{"max_input_chars_per_word", 0}}}};
    return patched("bert", patch.dump());
}

/// The text of each token's span.
strings parts(const ig::tokenizer& tokenizer, const std::string& letters) {
    strings found;
    for (const auto [begin, end] : tokenizer.encode_with_spans(letters, {.special_tokens = false}).spans)
        found.push_back(letters.substr(begin, end - begin));
    return found;
}

std::string streamed(ig::text_stream& stream, const id_list& ids) {
    std::string all;
    for (const ig::token id : ids) {
        const std::string piece = stream.push(id);
        CHECK(ig::detail::tokenizing::valid_prefix(piece) == piece.size());
        all += piece;
    }
    return all + stream.finish();
}

id_list ids_of(const ig::tokenizer& tokenizer, const strings& spellings) {
    id_list ids;
    for (const std::string& spelling : spellings) ids.push_back(tokenizer.id_of(spelling).value());
    return ids;
}

TEST_CASE("ids, decoded text and roles equal transformers'") {
    const json expected = json::parse(support::content_of(fixture("expected.json")));
    for (const std::string style : styles) {
        CAPTURE(style);
        const ig::tokenizer tokenizer = of_style(style);
        const json& answers = expected.at(style);
        CHECK(tokenizer.size() == answers.at("size").get<std::size_t>());
        for (const auto& role : answers.at("roles").items()) {
            CHECK(tokenizer.special(role.key()) == role.value().get<ig::token>());
            CHECK(tokenizer.is_special(role.value().get<ig::token>()));
        }
        CHECK(tokenizer.special("pad_token").has_value() == answers.at("roles").contains("pad_token"));
        ig::text_stream stream(tokenizer), skipping(tokenizer, {.special_tokens = false});
        for (const json& row : answers.at("cases")) {
            CAPTURE(row[0].dump());
            const auto ids = row[1].get<id_list>();
            if (row[0].is_string()) {
                CHECK(tokenizer.encode(row[0].get<std::string>()) == ids);
                CHECK(tokenizer.encode_with_spans(row[0].get<std::string>()).ids == ids);
            }
            CHECK(tokenizer.decode(ids) == row[2].get<std::string>());
            CHECK(tokenizer.decode(ids, {.special_tokens = false}) == row[3].get<std::string>());
            CHECK(streamed(stream, ids) == row[2].get<std::string>());
            CHECK(streamed(skipping, ids) == row[3].get<std::string>());
        }
    }
}

TEST_CASE("the manual's example gives its text back") {
    const std::string folder = fixture("smollm2");
    std::ostringstream out;
    const auto tokenizer = ig::tokenizer::read(folder);
    const std::vector<ig::token> ids = tokenizer.encode("Hello, wörld!");
    ig::text_stream stream(tokenizer);
    for (const ig::token id : ids) out << stream.push(id);
    out << stream.finish();
    CHECK(out.str() == "Hello, wörld!");
}

TEST_CASE("a spelling and its id lead to each other, and other ids to nothing") {
    for (const char* style : styles) {
        const ig::tokenizer tokenizer = of_style(style);
        const auto size = static_cast<ig::token>(tokenizer.size());
        for (ig::token id = 0; id < size; ++id) REQUIRE(tokenizer.id_of(tokenizer.text_of(id)) == id);
        CHECK_FALSE(tokenizer.id_of("no such token"));
        CHECK(tokenizer.text_of(size).empty());
        CHECK(tokenizer.decode(id_list{-1, size}).empty());
    }
}

TEST_CASE("a tokenizer class overrules tokenizer.json, which alone is taken as it is") {
    CHECK(parts(of_style("smollm2"), "a    1") != parts(patched("smollm2", "{}").value(), "a    1"));
    const ig::tokenizer prepending = patched("llama2", "{}").value(), metaspace = of_style("llama2");
    CHECK(prepending.encode("the</s>the") == ids_of(prepending, {"<s>", "▁the", "</s>", "▁the"}));
    CHECK(metaspace.encode("the</s> the") == prepending.encode("the</s>the"));
    CHECK(metaspace.encode("the</s>the") != prepending.encode("the</s>the"));
    CHECK(metaspace.encode("the", {.special_tokens = false}) == ids_of(metaspace, {"▁the"}));

    const auto spaced = patched("gpt2", "{}", R"({"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": true,
                                                  "pad_token": "<new>"})")
                            .value();
    CHECK(spaced.encode("the<new>") == ids_of(spaced, {"Ġthe", "<new>"}));
    CHECK(spaced.size() == of_style("gpt2").size() + 1);
    CHECK(patched("gpt2", "{}", R"({"split_special_tokens": true})").value().encode("<|endoftext|>").size() > 1);
}

TEST_CASE("spans are bytes of the given text, through every change to it") {
    CHECK(parts(of_style("smollm2"), "<|im_start|> the\n") == strings{"<|im_start|>", " the", "\n"});
    CHECK(parts(of_style("llama2"), "the the€") == strings{"the", " the", "\xE2", "\x82", "\xAC"});
    CHECK(parts(of_style("bert"), " THE\u200b  Thé\t你") == strings{"THE", "Thé", "你"});
    const strings composed = parts(of_style("qwen"), "o\u0302 the");
    CHECK(composed == strings{"o\u0302", "o\u0302", " the"});
    CHECK(of_style("bert").encode_with_spans("the").spans == std::vector<ig::token_span>{{0, 0}, {0, 3}, {3, 3}});
}

TEST_CASE("added tokens follow their flags") {
    const auto with = [](const std::string& flags) {
        return patched("bert", R"({"added_tokens": [{"id": 900, "content": "<X>", )" + flags + "}]}").value();
    };
    CHECK(parts(with(R"("lstrip": true)"), "a \t<X> a") == strings{"a", " \t<X>", "a"});
    CHECK(parts(with(R"("rstrip": true)"), "a <X>\u3000 a") == strings{"a", "<X>\u3000 ", "a"});
    CHECK(parts(with(R"("single_word": true)"), "é<X> <X>.") == strings{"é", "<", "X", ">", "<X>", "."});
    CHECK(parts(with(R"("normalized": true)"), "<x>") == strings{"<x>"});
    CHECK(parts(with(R"("normalized": false)"), "<x><X>") == strings{"<", "x", ">", "<X>"});
    CHECK(parts(of_style("gemma"), "\n\n\n\n\n") == strings{"\n\n\n", "\n\n"});
}

TEST_CASE("each behavior of Split places its matches") {
    const auto cut = [](const char* behavior, bool invert = false) {
        return parts(splitting({{"String", "."}}, behavior, invert).value(), ".a..b.");
    };
    CHECK(cut("Removed") == strings{"a", "b"});
    CHECK(cut("Removed", true) == strings{".", ".", ".", "."});
    CHECK(cut("Isolated") == strings{".", "a", ".", ".", "b", "."});
    CHECK(cut("MergedWithPrevious") == strings{".", "a.", ".", "b."});
    CHECK(cut("MergedWithNext") == strings{".a", ".", ".b", "."});
    CHECK(cut("Contiguous") == strings{".", "a", "..", "b", "."});
}

TEST_CASE("patterns mean what they do in Oniguruma, or are refused") {
    const auto matches = [](const char* pattern, const std::string& letters) {
        return parts(splitting({{"Regex", pattern}}, "Removed", true).value(), letters);
    };
    CHECK(matches(R"(\s+)", "a\u180e\u0085\u00a0b") == strings{"\u0085\u00a0"});
    CHECK(matches(R"(\w+)", "e\u0301_1 -") == strings{"e\u0301_1"});
    CHECK(matches(R"(\h{,2})", "1fa g") == strings{"1f", "a"});
    CHECK(matches(R"(^\p{Han}+)", "中。文\n文") == strings{"中", "文"});
    for (const char* pattern : {"[a&&b]", "[[:alpha:]]", "(?m:.)", "(?i:ss)", "a{2}+", R"((a)\1)", R"(a\K)", "(a"})
        check_failure(splitting({{"Regex", pattern}}), {"the pattern", pattern});

    // A repeated group needs stack for each round, and this one's nesting takes exponential time.
    const std::string run(100'000, 'a');
    CHECK(matches("(?:a|bc)+", run) == strings{run});
    check_failure(splitting({{"Regex", "(a|aa)+$"}}).value().try_encode(run.substr(0, 80) + "b"), {"gave up"});
}

TEST_CASE("long runs of one character come back as they were") {
    for (const char* style : {"gpt2", "qwen", "gemma"})
        for (const std::string unit : {" ", "in", "\u0323\u0301"}) {
            const ig::tokenizer tokenizer = of_style(style);
            std::string run, ordered;
            for (int count = 0; count < 10'000; ++count) run += unit;
            for (const char* mark : {"\u0323", "\u0301"})
                for (int count = 0; count < 10'000; ++count) ordered += mark;
            const bool reordered = unit.size() > 2 && style == std::string_view("qwen");
            CHECK((tokenizer.decode(tokenizer.encode(run, {.special_tokens = false})) == (reordered ? ordered : run)));
        }
}

TEST_CASE("a stream gives text as soon as it is certain") {
    const ig::tokenizer bytes = of_style("gpt2");
    const id_list euro = bytes.encode("€");
    REQUIRE(euro.size() == 3);
    ig::text_stream stream(bytes);
    CHECK(stream.push(euro[0]).empty());
    CHECK(stream.push(euro[1]).empty());
    CHECK(stream.push(euro[2]) == "€");
    CHECK(stream.push(euro[2]) == "\ufffd");
    CHECK(stream.push(euro[0]).empty());
    CHECK(stream.finish() == "\ufffd");

    const ig::tokenizer stripping = patched("llama2", R"({"decoder": {"decoders": [{"type": "Fuse"},
        {"type": "Strip", "content": "a", "start": 1, "stop": 2}]}})")
                                        .value();
    ig::text_stream ends(stripping);
    CHECK(streamed(ends, ids_of(stripping, {"a", "a", "t", "a", "t", "a", "a", "a"})) == "atata");
}

TEST_CASE("threads share a tokenizer") {
    const ig::tokenizer tokenizer = of_style("qwen");
    std::string letters;
    for (int count = 0; count < 500; ++count) letters += "the cafe\u0301 " + std::to_string(count) + "<|im_end|>\n";
    std::array<id_list, 3> results;
    {
        std::vector<std::jthread> threads;
        for (id_list& ids : results) threads.emplace_back([&] { ids = tokenizer.encode(letters); });
    }
    for (const id_list& ids : results) CHECK(ids == tokenizer.encode(letters));
}

TEST_CASE("text that is not UTF-8 is refused with its position") {
    const ig::tokenizer tokenizer = of_style("gpt2");
    for (const char* bad : {"\x80", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"})
        check_failure(tokenizer.try_encode(std::string("é ") + bad), {"not valid UTF-8 at byte 3"});
}

TEST_CASE("what is unsupported or broken is refused by name") {
    const auto refused = [](const std::string& patch, std::string_view cause) {
        check_failure(patched("gpt2", patch), {"tokenizer.json: ", cause});
    };
    refused(R"({"model": {"type": "Unigram", "vocab": [["a", 0.0]]}})", "Unigram");
    refused(R"({"model": {"type": "WordLevel"}})", "'WordLevel' is not supported");
    refused(R"({"model": {"dropout": 0.1}})", "dropout");
    refused(R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix");
    refused(R"({"normalizer": {"type": "Precompiled"}})", "'Precompiled'");
    refused(R"({"pre_tokenizer": {"type": "UnicodeScripts"}})", "'UnicodeScripts'");
    refused(R"({"decoder": {"type": "CTC"}})", "'CTC'");
    refused(R"({"post_processor": {"type": "BertProcessing", "cls": ["a", 9999], "sep": ["a", 1]}})", "token 9999");
    refused(R"({"model": null})", "no model.vocab");
    refused(R"({"model": {"fuse_unk": 1}})", "'fuse_unk' must be true or false");
    refused(R"({"model": {"unk_token": "absent"}})", "'absent' is not in the vocabulary");
    refused(R"({"model": {"merges": ["q z"]}})", "merge 0 needs the token 'qz'");
    refused(R"({"model": {"merges": [["a"]]}})", "not a pair");
    refused(R"({"model": {"vocab": {"other": 0}}})", "both have the id 0");
    refused(R"({"model": {"vocab": {"other": -1}}})", "'other' is not a whole number");
    refused(R"({"model": {"vocab": {"other": 4000000000}}})", "the limit is");
    refused(R"({"decoder": )" + std::string(40, '[') + std::string(40, ']') + "}", "nested");
    const json doubling{{"type", "Replace"}, {"pattern", {{"String", "a"}}}, {"content", "aa"}};
    refused(json{{"normalizer", {{"type", "Sequence"}, {"normalizers", json::array_t(40, doubling)}}}}.dump(),
            "as long");

    check_failure(patched("gpt2", "{}", R"({"tokenizer_class": "T5Tokenizer"})"), {"config.json: ", "'T5Tokenizer'"});
    check_failure(patched("gpt2", "{}", R"({"tokenizer_class": "BertTokenizer"})"), {"'BPE'", "needs WordPiece"});
    check_failure(patched("gpt2", "{}", R"({"eos_token": )"), {"tokenizer_config.json: it is not valid JSON"});
    check_failure(ig::tokenizer::try_read(fixture("")), {"tokenizer.json: cannot open it"});
}

TEST_CASE("a GGUF file's tokenizer has the roles, spans and text of its folder's") {
    for (const auto& [file, style] : {std::pair{"llama2", "llama2"}, {"gemma3_text", "gemma"}, {"qwen3", "qwen"}}) {
        const std::string path = fixture(std::string("../gguf/") + file + ".gguf"), letters = "The user, é 中\n\n12";
        const ig::tokenizer ours = ig::tokenizer::read(path), theirs = of_style(style);
        CHECK(ours.size() == theirs.size());
        CHECK(ours.special("eos_token") == theirs.special("eos_token"));
        CHECK(ours.encode(letters) == theirs.encode(letters));
        CHECK(parts(ours, letters) == parts(theirs, letters));
        CHECK(ours.decode(ours.encode(letters), {.special_tokens = false}) == letters);
        check_failure(ig::tokenizer::try_bundle(path), {"cannot be put into another model"});
    }
}

} // namespace tokenizers_test
