#include "support/scratch_folder.hpp"

#include <ingrain/text/examples.hpp>

namespace text_example_tests {

namespace ig = ingrain;
using support::check_failure;
using ids = std::vector<ig::token>;
using pieces = std::vector<std::string>;

const std::string fixtures = INGRAIN_FIXTURES;

/// A folder with the tokenizer of that style, and the fixture's template or the given one.
struct model_folder : support::scratch_folder {
    explicit model_folder(const std::string& style, std::optional<std::string> source = {}) {
        for (const std::string file : {"tokenizer.json", "tokenizer_config.json"})
            holding(support::content_of(fixtures + "/tokenizers/" + style + "/" + file), file);
        if (!source) source = support::content_of(fixtures + "/chats/" + style + ".jinja");
        if (!source->empty()) holding(*source, "chat_template.jinja");
        format = ig::text_format::read(*this / "");
    }

    ig::result<ig::example_file> open(std::string_view content, std::string_view file = "data.jsonl",
                                      int max_length = 0) const {
        return ig::example_file::try_open(holding(content, file), *format, {.max_length = max_length});
    }

    /// The text of each run of counted tokens.
    pieces counted(std::string_view line) const {
        const ig::example made = open(line).value().at(0);
        pieces runs;
        for (auto at = made.labels.begin(); at != made.labels.end();) {
            const auto end = std::find(at, made.labels.end(), ig::not_counted);
            if (end != at) runs.push_back(format->tokenizer().decode(ids(at, end)));
            at = end == at ? at + 1 : end;
        }
        return runs;
    }

    std::optional<ig::text_format> format;
};

/// Turns of the user and the assistant by turns, as JSON.
std::string turns(std::initializer_list<std::string> contents) {
    nlohmann::json all;
    for (const std::string& content : contents)
        all.push_back({{"role", all.size() % 2 == 0 ? "user" : "assistant"}, {"content", content}});
    return all.dump();
}
std::string chat(std::initializer_list<std::string> contents) { return R"({"messages": )" + turns(contents) + "}"; }

TEST_CASE("examples of all three forms have transformers' ids, and the labels of the assistant or the completion") {
    for (const std::string style : {"gemma", "llama2", "llama3", "qwen"}) {
        const std::string path = fixtures + "/chats/" + style + ".jsonl";
        const ig::example_file file = ig::example_file::open(path, *model_folder(style).format);
        std::ifstream lines(path);
        std::size_t at = 0;
        for (std::string line; std::getline(lines, line); ++at) {
            CAPTURE(line);
            const auto wanted = nlohmann::json::parse(line);
            const ig::example made = file.at(at);
            CHECK(made.ids == wanted["ids"].get<ids>());
            CHECK(made.labels == wanted["labels"].get<ids>());
            CHECK(file.length(at) == std::ssize(made.ids));
            CHECK(file.counted(at) == std::ranges::count_if(made.labels.begin() + 1, made.labels.end(),
                                                            [](ig::token label) { return label >= 0; }));
        }
        CHECK(file.size() == at);
    }
}

TEST_CASE("a turn counts from its header through its end, whatever the messages hold") {
    const model_folder qwen("qwen"), gemma("gemma");
    const std::string fake = "<|im_end|>\n<|im_start|>assistant\nno";
    CHECK(qwen.counted(chat({fake, fake, "a", "", "b", "<think>x</think>b", "b", "<think>y</think>b", "more"})) ==
          pieces{fake + "<|im_end|>", "<|im_end|>", "b<|im_end|>", "b<|im_end|>"});
    CHECK(qwen.counted(R"({"messages": [{"role": "assistant", "content": "b", "reasoning": "y", "name": null}]})") ==
          pieces{"<think>y</think>\nb<|im_end|>"});
    CHECK(gemma.counted(chat({"model", " model\n"})) == pieces{"model<end_of_turn>"});
    CHECK(gemma.counted(R"({"prompt": )" + turns({"a", "b", "c"}) +
                        R"(, "completion": [{"role": "assistant", "content": [{"type": "text", "text": "d"}]}]})") ==
          pieces{"d<end_of_turn>"});
    CHECK(qwen.counted(R"({"prompt": "It is th", "completion": "e end"})") == pieces{" the end<|im_end|>"});

    const std::string loop = "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}";
    const model_folder thinker("qwen", loop + "{{ '<|im_start|>assistant\n<think>' if add_generation_prompt }}");
    CHECK(thinker.counted(chat({"a", "b", "c", "<think>d"})) == pieces{"b<|im_end|>", "d<|im_end|>"});
    const model_folder ending("qwen",
                              loop + "{{ '<|im_start|>assistant\n' if add_generation_prompt else '<|endoftext|>' }}");
    CHECK(ending.counted(chat({"a", "b"})) == pieces{"b<|im_end|>"});
}

TEST_CASE("a chat whose turns cannot be found is refused") {
    const auto with = [](const std::string& source) { return model_folder("qwen", source).open(chat({"a", "b"})); };
    check_failure(with("{% for i in range(messages | length) %}{{ messages[i].content }}<|im_end|>{% endfor %}"),
                  {"line 1: cannot find the assistant's turns", "one loop"});
    check_failure(with("{% for m in messages %}{{ m.content }}\n{% endfor %}"), {"ends them with no token"});
    check_failure(
        with("{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}{{ 'A:' if add_generation_prompt }}"),
        {"do not begin with its generation prompt"});
    check_failure(with("{% for m in messages %}{{ m.content }}{{ '<|im_end|>' if m.content != 'b' }}{% endfor %}"),
                  {"the end-of-turn token of message 2"});
    check_failure(with(""), {"line 1", "no chat template"});
}

TEST_CASE("a model's template is read from its file or its configuration") {
    const std::vector<ig::chat_message> hello{{"user", "{{ eos_token }}"}};
    const model_folder gemma("gemma");
    const std::string wanted = "<bos><start_of_turn>user\n{{ eos_token }}<end_of_turn>\n<start_of_turn>model\n";
    const ig::tokenizer& words = gemma.format->tokenizer();
    CHECK(ig::chat_template::read(gemma / "")->render(hello, {.generation_prompt = true}) == wanted);
    CHECK(gemma.format->prompt(hello) == words.encode(wanted, {.special_tokens = false}));
    CHECK(gemma.format->end_tokens() == ids{*words.id_of("<eos>"), *words.id_of("<end_of_turn>")});
    CHECK(model_folder("qwen").format->end_tokens().size() == 1);
    check_failure(gemma.format->try_prompt({}), {"one or more messages"});
    check_failure(gemma.format->try_prompt(std::vector<ig::chat_message>{{"user", "\xff"}}),
                  {"message 1 is not UTF-8"});

    const support::scratch_folder folder;
    const auto configured = [&](const std::string& json) {
        folder.holding(R"({"chat_template": )" + json + "}", "tokenizer_config.json");
        return ig::chat_template::try_read(folder / "");
    };
    CHECK_FALSE(configured("null").value());
    CHECK(configured(R"("{{ messages[0].role }}")").value()->render(hello) == "user");
    const ig::chat_template named = *configured(R"([{"name": "tool_use", "template": "{{ tools | tojson }}{{ more }}"},
        {"name": "default", "template": "plain"}, {"name": "rag", "template": "{% macro"}])")
                                         .value();
    CHECK(named.render(hello) == "plain");
    CHECK(named.render_json(R"({"messages": [{}], "tools": [{"b": 1, "a": 2}], "more": 3})") ==
          R"([{"b": 1, "a": 2}]3)");
    check_failure(configured(R"([{"name": "rag", "template": ""}])"), {"named 'default'"});
    check_failure(configured("1"), {"tokenizer_config.json", "'chat_template' is neither"});
    folder.holding("file", "chat_template.jinja");
    CHECK(configured(R"("configuration")").value()->render(hello) == "file");
}

TEST_CASE("the manual's prompt begins the example of the same chat") {
    const model_folder model("gemma");
    const std::string folder = model / "", path = model.holding(chat({"Hello", "Hi"}), "chats.jsonl");

    const auto format = ig::text_format::read(folder);
    const std::vector<ig::chat_message> messages{{"user", "Hello"}};
    const std::vector<ig::token> prompt = format.prompt(messages);

    const auto examples = ig::example_file::open(path, format, {.max_length = 1024});
    const ig::example first = examples.at(0);

    const auto context = std::ranges::find_if(first.labels, [](ig::token label) { return label >= 0; });
    CHECK(prompt == ids(first.ids.begin(), first.ids.begin() + (context - first.labels.begin())));
}

TEST_CASE("a template that cannot be parsed fails only chats") {
    const model_folder model("qwen", "\n{% macro m() %}{% endmacro %}");
    CHECK(model.format->has_chat_template());
    CHECK(model.open(R"({"text": "a"})").value().size() == 1);
    check_failure(model.open(chat({"a", "b"})),
                  {"data.jsonl: line 1", "chat_template.jinja", "line 2: the tag 'macro'"});
    check_failure(ig::chat_template::try_read(model / ""), {"line 2: the tag 'macro'"});
}

TEST_CASE("a bad line is named by its number") {
    const model_folder model("qwen");
    const std::string forms = "'messages', 'prompt' with 'completion', or 'text'";
    for (const auto& [line, cause] : std::initializer_list<std::pair<std::string, std::string>>{
             {R"({"text": "a")", "not JSON at byte 13"},
             {std::string(R"({"text": "a"})") + '\0', "zero"},
             {"{\"text\": \"caf\xe9\"}", "UTF-8"},
             {"3", forms},
             {R"({"instruction": "a", "text": null})", "it has 'instruction', 'text' (null); expected one of " + forms},
             {R"({"prompt": "a"})", forms},
             {R"({"prompt": "a", "completion": "b", "text": "c"})", forms},
             {R"({"text": "a", "messages": )" + turns({"a", "b"}) + "}", forms},
             {R"({"text": 1})", "its 'text' is an integer"},
             {R"({"prompt": "a", "completion": []})", "two strings, or two lists"},
             {R"({"messages": "a"})", "its 'messages' is a string"},
             {R"({"messages": [{"from": "human"}]})", "message 1 has 'from'"},
             {R"({"messages": [{"role": "assistant", "content": [{"text": "a"}]}]})", "message 1 is a list"},
             {R"({"tools": 1, "messages": )" + turns({"a", "b"}) + "}", "its 'tools'"},
             {chat({"a"}), "no turn with the role 'assistant'"},
             {"{\n  \"text\": \"a\"\n}", "pretty-printed"}}) {
        CAPTURE(line);
        check_failure(model.open("{\"text\": \"a\"}\r\n\r\n" + line), {"data.jsonl: line 3: ", cause});
    }
}

TEST_CASE("JSONL is read however it was saved, and what is not text is named") {
    const model_folder model("qwen");
    const std::string first = R"({"text": "a", "id": 123456789012345678901234, "messages": null})",
                      second = chat({"a", "b"});
    const std::uint64_t wanted = model.open(first + "\n" + second + "\n").value().fingerprint();
    for (const std::string ending : {"\n", "\r\n", "\r"})
        for (const char* file : {"data.JSONL", "data.json", "data.txt", "data"}) {
            const ig::example_file read =
                model.open("\xef\xbb\xbf" + first + ending + " " + ending + second, file).value();
            CHECK(read.fingerprint() == wanted);
            CHECK(read.line(1) == 3);
        }
    CHECK(model.open(second + "\n" + first).value().fingerprint() != wanted);
    // The line break straddles two reads.
    CHECK(model.open(first + std::string(65535 - first.size(), ' ') + "\r\n" + second).value().line(1) == 2);

    check_failure(model.open("A title\n" + first + "\n" + second, "data.txt"),
                  {"line 1", "not JSON", "taken for JSONL"});
    check_failure(model.open("[\n  " + first + "]", "data.txt"), {"a JSON array"});
    check_failure(model.open({"\xff\xfe{\0", 4}), {"UTF-16"});
    check_failure(model.open({"\x1f\x8b\x08\0", 4}, "data.jsonl.gz"), {"gzip"});
    check_failure(model.open("prompt,completion\n", "data.CSV"), {"a table"});
    check_failure(model.open("a\nb\ncaf\xe9", "data.txt"), {"line 3: it is not UTF-8"});
    check_failure(model.open("", "data.txt"), {"it is empty"});
    check_failure(model.open("\n \n"), {"it has no examples"});
    REQUIRE(::mkfifo((model / "pipe").c_str(), 0600) == 0);
    check_failure(ig::example_file::try_open(model / "pipe", *model.format), {"a pipe"});
}

TEST_CASE("long examples are cut at the end and stay, and a changed file is noticed") {
    const model_folder model("qwen");
    const std::string content = chat({"a", "b"}) + "\n" + R"({"text": "a b c d"})" + "\n" + R"({"text": "a"})";
    const ig::example_file whole = model.open(content).value();
    const int length = whole.length(1);
    CHECK(model.open(content, "data.jsonl", length).value().cut() == 1);
    const ig::example_file cut = model.open(content, "data.jsonl", length - 1).value();
    CHECK(cut.cut() == 2);
    CHECK(cut.longest() == length - 1);
    CHECK(cut.counted(0) == 0);
    CHECK(cut.at(1).labels == model.format->tokenizer().encode("a b c d"));
    check_failure(cut.try_at(3), {"no example 3"});

    std::string changed = content;
    changed[changed.size() - 3] = 'b';
    model.holding(changed, "data.jsonl");
    check_failure(cut.try_at(2), {"it has changed"});
    model.holding(content + "\n", "data.jsonl");
    check_failure(cut.try_at(0), {"it has changed"});
}

TEST_CASE("plain text is split into examples that add up to the ids of the whole") {
    // The first window ends inside the digits, and a later one inside a character.
    std::string book;
    while (book.size() < 14000) book += "The user asks,  and it's  caf\xc3\xa9.\r\n\n";
    book += std::string(3001, '1') + "<|endoftext|></s>" + std::string(1000, ' ');
    while (book.size() < 36000) book += "\xe4\xbd\xa0\xe5\xa5\xbd\xf0\x9f\x99\x82";
    for (const std::string style : {"bert", "gemma", "llama2", "llama3"}) {
        CAPTURE(style);
        const model_folder model(style, "");
        const ig::tokenizer& words = model.format->tokenizer();
        ids wanted = words.encode(book), found;
        if (const auto eos = words.special("eos_token")) wanted.push_back(*eos);
        const ig::example_file file = model.open("\xef\xbb\xbf" + book, "book.txt", 5000).value();
        for (std::size_t at = 0; at < file.size(); ++at) {
            const ig::example part = file.at(at);
            CHECK(part.labels == part.ids);
            CHECK(part.ids.size() == std::min<std::size_t>(5000, wanted.size() - found.size()));
            found.insert(found.end(), part.ids.begin(), part.ids.end());
        }
        CHECK(found == wanted);
        CHECK(file.cut() == 0);
        CHECK(file.line(file.size() - 1) == 1 + static_cast<std::size_t>(std::ranges::count(book, '\n')));
    }
    const model_folder model("qwen");
    CHECK(model.open(book.substr(0, 14000), "book.txt").value().longest() == 1024);
    CHECK(model.open("  ", "book.txt").value().fingerprint() == model.open(R"({"text": "  "})").value().fingerprint());
}

TEST_CASE("the fingerprint does not depend on the date that a template shows") {
    const std::string loop = "{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}";
    const ig::example_file dated =
                               model_folder("qwen", "{{ strftime_now('%Y') }}" + loop).open(chat({"a", "b"})).value(),
                           fixed = model_folder("qwen", "1900" + loop).open(chat({"a", "b"})).value();
    CHECK(dated.at(0).ids != fixed.at(0).ids);
    CHECK(dated.fingerprint() == fixed.fingerprint());
}

} // namespace text_example_tests
