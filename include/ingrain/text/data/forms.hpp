/// Turns a line of JSONL, in any of its three forms, into ids and labels.
#pragma once

#include <ingrain/text/chat_template.hpp>

namespace ingrain {

/// The label of a token that the loss leaves out.
inline constexpr token not_counted = -100;

struct example {
    /// The labels are not shifted: each is its id, or `not_counted`.
    std::vector<token> ids, labels;
};

namespace detail::chat {

class line_encoder {
public:
    /// `date` replaces the one that the template would show.
    explicit line_encoder(const format_parts& format, const std::tm* date = nullptr) : format_(format), date_(date) {}

    /// Whether some line's ids have depended on the date.
    bool read_clock() const { return read_clock_; }

    result<example> encode(std::string_view line) {
        result<value> parsed = jinja::from_json(line);
        if (!parsed) return status(parsed);
        const value& row = parsed.value();
        if (!row.is(kind::mapping)) return bad("it is ", described(row.type), "; expected an object with ", forms);
        const value *const messages = field_of(row, "messages"), *const prompt = field_of(row, "prompt"),
                           *const completion = field_of(row, "completion"), *const whole = field_of(row, "text");
        // Data sets of chats often repeat the first question under `prompt`.
        if (messages && !completion && !whole) return from_messages(row, *messages);
        if (whole && !messages && !prompt && !completion) return from_text(*whole);
        if (prompt && completion && !messages && !whole) return from_pair(row, *prompt, *completion);
        return bad("it has ", keys_of(row), "; expected one of ", forms);
    }

private:
    static constexpr std::string_view forms = "'messages', 'prompt' with 'completion', or 'text'";

    template <text_part... Parts> static status bad(const Parts&... cause) {
        return status(failure::bad_file, cause...);
    }

    static std::string keys_of(const value& row) {
        std::string keys;
        for (std::size_t at = 0; at < row.items().size() && keys.size() < 80; ++at)
            keys += (at > 0 ? ", " : "") + jinja::in_quotes(row.held->keys[at].substr(0, 30)) +
                    (row.items()[at].is(kind::none) ? " (null)" : "");
        return keys.empty() ? "no keys" : keys;
    }

    /// Appends `eos_token`, and counts from `first` on.
    example ended(std::vector<token> ids, std::size_t first) const {
        if (const std::optional<token> eos = format_.words.special("eos_token")) ids.push_back(*eos);
        example made{ids, ids};
        std::fill_n(made.labels.begin(), first, not_counted);
        return made;
    }

    result<example> from_text(const value& whole) const {
        if (!whole.is(kind::string)) return bad("its 'text' is ", described(whole.type), "; expected a string");
        result<std::vector<token>> ids = format_.words.try_encode(whole.string());
        if (!ids) return status(ids);
        return ended(std::move(ids).value(), 0);
    }

    result<example> from_pair(const value& row, const value& prompt, const value& completion) {
        if (prompt.type != completion.type || !(prompt.is(kind::string) || prompt.is(kind::list)))
            return bad("its 'prompt' is ", described(prompt.type), " and its 'completion' is ",
                       described(completion.type), "; expected two strings, or two lists of messages");
        if (prompt.is(kind::list)) {
            std::vector<value> all = prompt.items();
            all.insert(all.end(), completion.items().begin(), completion.items().end());
            return from_chat(row, all, prompt.items().size(), "completion");
        }
        result<encoding> encoded = format_.words.try_encode_with_spans(prompt.string() + completion.string());
        if (!encoded) return status(encoded);
        const auto& spans = encoded.value().spans;
        std::size_t first = 0;
        while (first < spans.size() && spans[first].end <= prompt.string().size()) ++first;
        return ended(std::move(encoded.value().ids), first);
    }

    result<example> from_messages(const value& row, const value& messages) {
        if (!messages.is(kind::list)) return bad("its 'messages' is ", described(messages.type), "; expected a list");
        return from_chat(row, messages.items(), 0, "messages");
    }

    status check_message(const value& each, std::size_t number) const {
        const value *const role = field_of(each, "role"), *const content = field_of(each, "content");
        if (!role || !role->is(kind::string) || (!content && !field_of(each, "tool_calls")))
            return bad("message ", number,
                       each.is(kind::mapping) ? " has " + keys_of(each) : " is " + described(each.type),
                       "; expected an object with the strings 'role' and 'content'");
        if (!content || content->is(kind::string) || jinja::is_among(role->string(), " tool ipython ")) return {};
        if (!content->is(kind::list) || (format_.turns && format_.turns->drops_parts()))
            return bad("the 'content' of message ", number, " is ", described(content->type), "; expected a string");
        for (const value& part : content->items())
            if (const value* letters = part.find("text"); !letters || !letters->is(kind::string))
                return bad("a part of the 'content' of message ", number, " has no 'text'; only text is supported");
        return {};
    }

    /// Counts the assistant's turns from message `first` on.
    result<example> from_chat(const value& row, const std::vector<value>& messages, std::size_t first,
                              std::string_view key) {
        std::vector<int> answers;
        for (std::size_t at = 0; at < messages.size(); ++at) {
            if (status sound = check_message(messages[at], at + 1); !sound) return sound;
            if (at >= first && messages[at].find("role")->string() == "assistant")
                answers.push_back(static_cast<int>(at));
        }
        if (answers.empty())
            return bad("its '", key, "' has no turn with the role 'assistant', so nothing would count");
        result<jinja::rendering> chat = rendered(row, messages);
        if (!chat) return status(chat);
        result<encoding> encoded = format_.words.try_encode_with_spans(chat.value().letters, {.special_tokens = false});
        if (!encoded) return status(encoded);

        const auto& spans = encoded.value().spans;
        example made{std::move(encoded.value().ids), std::vector(spans.size(), not_counted)};
        for (const int position : answers) {
            result<byte_range> counted = format_.turns->counted(chat.value(), position);
            if (!counted) return status(counted);
            const byte_range& range = counted.value();
            const auto after = std::ranges::partition_point(spans, [&](auto& span) { return span.end <= range.begin; });
            for (auto at = static_cast<std::size_t>(after - spans.begin());
                 at < spans.size() && spans[at].begin < range.end; ++at)
                made.labels[at] = made.ids[at];
        }
        return made;
    }

    result<jinja::rendering> rendered(const value& row, const std::vector<value>& messages) {
        if (status present = format_.has_template(); !present) return present;
        jinja::contents variables = with_messages(messages);
        if (const value* tools = field_of(row, "tools")) {
            // Tools of different shapes fit one column only as text, which is how data sets often hold them.
            result<value> list = tools->is(kind::string) ? jinja::from_json(tools->string()) : *tools;
            const auto is_object = [](const value& each) { return each.is(kind::mapping); };
            if (!list || !list.value().is(kind::list) || !std::ranges::all_of(list.value().items(), is_object))
                return bad("its 'tools' is not a list of objects");
            variables.set("tools", list.value());
        }
        result<jinja::rendering> chat = format_.templates->render(variables, false, date_);
        if (!chat) return chat;
        read_clock_ = read_clock_ || chat.value().read_clock;
        for (std::size_t at = 0; at < messages.size(); ++at)
            if (const std::string& role = messages[at].find("role")->string();
                !jinja::is_among(role, " system developer user assistant tool ") &&
                !turn_shape::passage_of(chat.value(), static_cast<int>(at)))
                return bad("the chat template leaves out message ", at + 1, ", whose role is ", jinja::in_quotes(role),
                           "; expected 'system', 'user', 'assistant' or 'tool'");
        return chat;
    }

    const format_parts& format_;
    const std::tm* date_;
    bool read_clock_ = false;
};

} // namespace detail::chat
} // namespace ingrain
