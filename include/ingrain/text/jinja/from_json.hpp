/// JSON as a template's values: keys keep their order, as in Python. Needs nlohmann/json.
#pragma once

#include <ingrain/text/jinja/value.hpp>

#include <nlohmann/json.hpp>

#include <map>

namespace ingrain::detail::jinja {

/// Takes nlohmann's SAX events.
class value_builder {
public:
    bool null() { return add({.type = kind::none}); }
    bool boolean(bool truth) { return add(jinja::boolean(truth)); }
    bool number_integer(std::int64_t whole) { return add(integer(whole)); }
    bool number_unsigned(std::uint64_t whole) {
        return add(std::in_range<std::int64_t>(whole) ? integer(static_cast<std::int64_t>(whole))
                                                      : with_letters(kind::huge, std::to_string(whole)));
    }
    bool number_float(double real, const std::string& digits) {
        return add(digits.find_first_not_of("-0123456789") == nowhere ? with_letters(kind::huge, digits)
                                                                      : value{.type = kind::real, .real = real});
    }
    bool string(std::string& letters) { return add(jinja::string(std::move(letters))); }
    static bool binary(nlohmann::json::binary_t&) { return false; }
    bool start_object(std::size_t) { return open(); }
    bool start_array(std::size_t) { return open(); }
    bool end_object() { return close(kind::mapping); }
    bool end_array() { return close(kind::list); }

    bool key(std::string& label) {
        level& top = open_.back();
        const auto [place, is_new] = top.places.try_emplace(label, top.inside.keys.size());
        if (is_new) top.inside.keys.push_back(label);
        top.next = place->second;
        return true;
    }

    bool parse_error(std::size_t position, const std::string&, const nlohmann::json::exception& cause) {
        // nlohmann says "[code] where: while parsing what - cause; last read: 'the user's bytes'".
        std::string_view words = cause.what();
        words = words.substr(0, words.find("; last read"));
        const std::size_t dash = words.find(" - ");
        words.remove_prefix(dash != nowhere ? dash + 3 : words.find(' ') + 1);
        problem_ = status(failure::invalid_argument, "it is not JSON at byte ", position, ": ", words.substr(0, 100));
        return false;
    }

    result<value> outcome() const { return problem_ ? result<value>(whole_) : result<value>(problem_); }

private:
    struct level {
        contents inside;
        std::map<std::string, std::size_t> places;
        std::size_t next = 0;
    };

    bool open() {
        open_.emplace_back();
        if (std::ssize(open_) < most_depth) return true;
        problem_ = status(failure::invalid_argument, "its JSON is nested ", most_depth, " deep or more");
        return false;
    }
    bool close(kind type) {
        value closed = container(type, std::move(open_.back().inside));
        open_.pop_back();
        return add(std::move(closed));
    }
    bool add(value item) {
        if (++count_ > most_values) {
            problem_ = status(failure::invalid_argument, "its JSON has more than ", most_values, " values");
        } else if (open_.empty()) {
            whole_ = std::move(item);
        } else if (level& top = open_.back(); top.next < top.inside.items.size() && !top.inside.keys.empty()) {
            top.inside.items[top.next] = std::move(item);
        } else {
            top.inside.items.push_back(std::move(item));
        }
        return problem_.ok();
    }

    static constexpr std::size_t most_values = 1 << 21;
    std::vector<level> open_;
    std::size_t count_ = 0;
    value whole_;
    status problem_;
};

inline result<value> from_json(std::string_view json) {
    // nlohmann would take it for the end.
    if (const std::size_t zero = json.find('\0'); zero != nowhere)
        return status(failure::invalid_argument, "it is not JSON at byte ", zero + 1, ": that byte is zero");
    value_builder builder;
    nlohmann::json::sax_parse(json.data(), json.data() + json.size(), &builder);
    return builder.outcome();
}

} // namespace ingrain::detail::jinja
