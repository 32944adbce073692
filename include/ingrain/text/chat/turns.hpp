/// Finds what the assistant says in a rendered chat.
///
/// The renderer reports which bytes the template's loop wrote for each message, so nothing depends on what a message
/// holds or on how shorter chats would be rendered. A trial chat shows the header that opens such a passage and the
/// token that closes it.
#pragma once

#include <ingrain/text/chat/template_set.hpp>

namespace ingrain::detail::chat {

struct byte_range {
    std::size_t begin = 0, end = 0;
};

class turn_shape {
public:
    turn_shape(const template_set& templates, const tokenizer& words) {
        if (problem_ = templates.usable(); !problem_) return;
        const std::string answers[] = {"FirstTrialAnswer", "SecondTrialAnswer"};
        const value question = message_of("user", std::string(trial_question));
        result<jinja::rendering> asked = templates.render(with_messages({question}), false),
                                 prompted = templates.render(with_messages({question}), true),
                                 answered =
                                     templates.render(with_messages({question, message_of("assistant", answers[0]),
                                                                     question, message_of("assistant", answers[1])}),
                                                      false);
        for (const status* trial : {&asked, &prompted, &answered})
            if (!*trial) problem_ = lost(text<240>{"a trial chat fails: ", trial->message()});
        if (!problem_) return;

        const std::string_view whole = answered.value().letters;
        for (const int at : {1, 0}) {
            const std::optional<byte_range> turn = passage_of(answered.value(), 2 * at + 1);
            const std::size_t answer = turn ? whole.find(answers[at], turn->begin) : jinja::nowhere;
            if (!turn || answer >= turn->end || answer + answers[at].size() > turn->end) {
                problem_ = lost("it does not write them in one loop over the messages");
                return;
            }
            add_closing(whole.substr(0, turn->end).substr(answer + answers[at].size()), words);
            if (at == 0) learn_header(asked.value(), prompted.value().letters, whole.substr(0, answer), turn->begin);
        }
        if (closings_.size() == 2 && closings_[0].letters.size() < closings_[1].letters.size())
            std::swap(closings_[0], closings_[1]);
        takes_parts_ = writes_parts(templates, asked.value().letters);
    }

    /// Of the tokens that close an assistant's turn.
    const std::vector<token>& end_tokens() const { return end_tokens_; }

    /// Whether content that is a list of parts would be left out, or printed as Python prints a list.
    bool drops_parts() const { return problem_.ok() && !takes_parts_; }

    /// From after the header of message `position` to the end of its end-of-turn token.
    result<byte_range> counted(const jinja::rendering& chat, int position) const {
        if (!problem_) return problem_;
        const auto missing = [&](std::string_view part) {
            return status(failure::invalid_argument, "cannot find ", part, " message ", position + 1,
                          " in what the chat template writes");
        };
        const std::optional<byte_range> turn = passage_of(chat, position);
        if (!turn) return missing("the assistant's");
        const std::string_view so_far = std::string_view(chat.letters).substr(0, turn->end);
        const std::size_t stem = jinja::position_of(stem_, so_far, turn->begin - std::min(turn->begin, lead_));
        if (stem == jinja::nowhere) return missing("the header of");
        const std::size_t begin = stem + (so_far.substr(stem).starts_with(header_) ? header_ : stem_).size();
        for (const closing& each : closings_)
            if (so_far.substr(begin).ends_with(each.letters))
                return byte_range{begin, turn->end - each.letters.size() + each.counted};
        return missing("the end-of-turn token of");
    }

    /// Nothing unless exactly one pass of a loop wrote for that message.
    static std::optional<byte_range> passage_of(const jinja::rendering& chat, int position) {
        const auto found = std::ranges::equal_range(chat.passages, position, {}, &jinja::passage::mark);
        if (found.size() != 1) return std::nullopt;
        return byte_range{found.front().begin, found.front().end};
    }

private:
    /// The end of a passage, from its end-of-turn token, whose bytes are `counted`.
    struct closing {
        std::string letters;
        std::size_t counted;
    };

    static constexpr std::string_view trial_question = "TrialQuestion";

    static bool writes_parts(const template_set& templates, const std::string& with_string) {
        const value part = jinja::container(
            kind::mapping, {{jinja::string("text"), jinja::string(std::string(trial_question))}, {"type", "text"}});
        const value question = jinja::container(
            kind::mapping, {{jinja::string("user"), jinja::container(kind::list, {{part}})}, {"role", "content"}});
        result<jinja::rendering> with_parts = templates.render(with_messages({question}), false);
        return with_parts && with_parts.value().letters == with_string;
    }

    static status lost(std::string_view cause) {
        return status(failure::invalid_argument, "cannot find the assistant's turns in the chat template: ", cause);
    }

    void add_closing(std::string_view after_answer, const tokenizer& words) {
        const std::string_view tail = jinja::stripped_left(after_answer), mark = jinja::stripped_right(tail);
        result<std::vector<token>> ids = words.try_encode(after_answer, {.special_tokens = false});
        if (!ids || mark.empty()) {
            problem_ = ids ? lost("it ends them with no token") : status(ids);
            return;
        }
        for (const token id : ids.value()) {
            const std::string letters(words.text_of(id));
            const std::size_t at = tail.find(letters);
            if (at == jinja::nowhere || !(words.is_special(id) || letters == mark)) continue;
            end_tokens_.push_back(id);
            return closings_.push_back({std::string(tail.substr(at)), letters.size()});
        }
        closings_.push_back({std::string(tail), mark.size()});
    }

    void learn_header(const jinja::rendering& asked, std::string_view prompted, std::string_view before_answer,
                      std::size_t turn_begin) {
        // Some templates put an end where the header would be, and some always write the header.
        std::string_view question = asked.letters;
        if (const auto turn = passage_of(asked, 0); turn && (!prompted.starts_with(question) || prompted == question))
            question = question.substr(0, turn->end);
        if (!prompted.starts_with(question)) {
            problem_ = lost("its generation prompt changes the messages before it");
            return;
        }
        header_ = prompted.substr(question.size());
        if (jinja::stripped_left(header_).empty() && prompted == asked.letters) header_.clear();
        const std::size_t at = before_answer.find(header_, turn_begin - std::min(turn_begin, header_.size()));
        stem_ = at != jinja::nowhere ? header_ : before_answer.substr(turn_begin);
        lead_ = turn_begin - std::min(turn_begin, at);
        if (at == jinja::nowhere && (stem_.empty() || !header_.starts_with(stem_)))
            problem_ = lost("they do not begin with its generation prompt");
    }

    status problem_;
    /// The generation prompt, and the part of it that every turn has: it may go on to open a block of reasoning.
    std::string header_, stem_;
    /// How much of the header the pass before writes.
    std::size_t lead_ = 0;
    /// Of the last turn and of any other, the longer first.
    std::vector<closing> closings_;
    std::vector<token> end_tokens_;
    bool takes_parts_ = false;
};

} // namespace ingrain::detail::chat
