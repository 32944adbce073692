/// Streams one of a tokenizer's JSON files from the disk. Needs nlohmann/json.
///
/// As a tree, a vocabulary and its merges would take ten times the file, so they go straight into flat tables.
#pragma once

#include <ingrain/io/bytes/json.hpp>
#include <ingrain/text/tokenizer/byte_pairs.hpp>

#include <istream>

namespace ingrain::detail::tokenizing {

using json = nlohmann::json;

struct json_file {
    std::string path;
    json tree = json::object(); ///< With model.vocab and model.merges empty.
    vocabulary words;
    merge_list merges;
    std::vector<std::string> roles; ///< The keys like "eos_token", in the file's order, which the tree forgets.
};

class stored_file_buffer : public std::streambuf {
public:
    explicit stored_file_buffer(const stored_file& file) : file_(file) {}
    const status& outcome() const { return outcome_; }

private:
    int_type underflow() override {
        block_.resize(static_cast<std::size_t>(std::min<std::uint64_t>(file_.size() - done_, 1U << 16U)));
        if (block_.empty() || !(outcome_ = file_.read_into(done_, block_))) return traits_type::eof();
        done_ += block_.size();
        char* const first = reinterpret_cast<char*>(block_.data());
        setg(first, first, first + block_.size());
        return block_[0];
    }

    const stored_file& file_;
    file_bytes block_;
    std::uint64_t done_ = 0;
    status outcome_;
};

/// Takes the events of nlohmann's SAX parser. Each returns false to stop it.
class json_events {
public:
    explicit json_events(json_file& file) : file_(file) {}
    const status& outcome() const { return outcome_; }

    bool null() { return add(nullptr); }
    bool boolean(bool value) { return add(value); }
    bool number_integer(std::int64_t value) { return add(value); }
    bool number_float(double value, const std::string&) { return add(value); }
    bool binary(json::binary_t&) { return add(nullptr); }
    bool number_unsigned(std::uint64_t value) {
        return in_ == table::vocab ? accept(file_.words.add(key_, value)) : add(value);
    }

    bool string(std::string& value) {
        if (in_ == table::pair) {
            file_.merges.add_half(value);
            return ++halves_ <= 2 || refuse_entry();
        }
        if (in_ != table::merges) return add(value);
        if (value.starts_with("#version")) return true;
        const std::size_t space = value.find(' ');
        if (space == std::string::npos || space != value.rfind(' ')) return refuse_entry();
        file_.merges.add_half(std::string_view(value).substr(0, space));
        file_.merges.add_half(std::string_view(value).substr(space + 1));
        return true;
    }

    bool key(std::string& value) {
        key_ = value;
        if (open_.size() == 1) in_model_ = key_ == "model";
        if (in_ == table::none && key_.ends_with("_token")) file_.roles.push_back(key_);
        return true;
    }

    bool start_object(std::size_t) {
        return open(json::object(), at_model_member("vocab") ? table::vocab : table::none);
    }
    bool end_object() { return close(); }

    bool start_array(std::size_t) {
        if (in_ == table::merges) {
            in_ = table::pair;
            halves_ = 0;
            return true;
        }
        if (at_model_member("vocab"))
            return refuse("its model.vocab is a list, as Unigram's is; only BPE and WordPiece are supported");
        return open(json::array(), at_model_member("merges") ? table::merges : table::none);
    }
    bool end_array() {
        if (in_ != table::pair) return close();
        in_ = table::merges;
        return halves_ == 2 || refuse_entry();
    }

    bool parse_error(std::size_t position, const std::string&, const json::exception&) {
        return refuse("it is not valid JSON at byte ", position);
    }

private:
    enum class table : std::uint8_t { none, vocab, merges, pair };
    static constexpr std::size_t deepest = 32, most_values = 1 << 21;

    bool accept(const status& outcome) {
        if (!outcome) outcome_ = outcome;
        return outcome.ok();
    }
    template <text_part... Parts> bool refuse(const Parts&... cause) {
        return accept(status(failure::bad_file, cause...));
    }
    bool refuse_entry() {
        if (in_ == table::vocab)
            return refuse("the id of the token '", printable_name(key_), "' is not a whole number");
        return refuse("an entry of model.merges is not a pair of tokens");
    }

    bool at_model_member(std::string_view label) const {
        return in_ == table::none && in_model_ && open_.size() == 2 && open_[1]->is_object() && key_ == label;
    }

    bool add(json value) {
        if (in_ != table::none) return refuse_entry();
        if (++values_ > most_values) return refuse("it has more than ", most_values, " values beside its vocabulary");
        if (open_.empty() && !value.is_object()) return refuse("it is not a JSON object");
        json* const parent = open_.empty() ? nullptr : open_.back();
        last_ = parent == nullptr ? &file_.tree : parent->is_array() ? &parent->emplace_back() : &(*parent)[key_];
        *last_ = std::move(value);
        return true;
    }

    bool open(json empty, table opened) {
        if (open_.size() == deepest) return refuse("it is nested more than ", deepest, " deep");
        if (!add(std::move(empty))) return false;
        open_.push_back(last_);
        in_ = opened;
        return true;
    }
    bool close() {
        open_.pop_back();
        in_ = table::none;
        return true;
    }

    json_file& file_;
    std::vector<json*> open_;
    json* last_ = nullptr;
    std::string key_;
    table in_ = table::none;
    bool in_model_ = false;
    std::size_t halves_ = 0, values_ = 0;
    status outcome_;
};

/// Fills `file` from its path.
inline status read_json(json_file& file) {
    constexpr std::uint64_t most_bytes = std::uint64_t{1} << 29U;
    result<stored_file> opened = stored_file::open(file.path);
    if (!opened) return status(opened);
    const stored_file& stored = opened.value();
    if (stored.size() > most_bytes)
        return stored.complaint("it has ", stored.size(), " bytes; the limit is ", most_bytes);
    stored_file_buffer buffer(stored);
    std::istream stream(&buffer);
    json_events events(file);
    if (json::sax_parse(stream, &events)) return {};
    return buffer.outcome() ? stored.complaint(events.outcome().message()) : buffer.outcome();
}

/// Fills `file` from `letters`. Its path is for messages.
inline status read_json(json_file& file, std::string_view letters) {
    json_events events(file);
    return json::sax_parse(letters, &events) ? status{} : file_complaint(file.path, events.outcome().message());
}

/// Typed access to a file's members. One that is absent or null has its default. So has one of the wrong type, and the
/// first such mistake is kept in `outcome`.
class json_fields {
public:
    json_fields(std::string path, status& outcome) : path_(std::move(path)), outcome_(outcome) {}

    template <text_part... Parts> void refuse(const Parts&... cause) const {
        if (outcome_) outcome_ = file_complaint(path_, cause...);
    }
    bool ok() const { return outcome_.ok(); }

    bool flag(const json& object, const std::string& key, bool otherwise) const {
        const json& value = json_member(object, key);
        return is(value, value.is_boolean(), key, "true or false") ? value.get<bool>() : otherwise;
    }
    std::size_t count(const json& object, const std::string& key, std::size_t otherwise) const {
        const json& value = json_member(object, key);
        const bool fits = value.is_number_unsigned() && value.get<std::uint64_t>() <= INT32_MAX;
        return is(value, fits, key, "a whole number below 2^31") ? value.get<std::size_t>() : otherwise;
    }
    std::string letters(const json& object, const std::string& key, const std::string& otherwise) const {
        const json& value = json_member(object, key);
        return is(value, value.is_string(), key, "a string") ? value.get<std::string>() : otherwise;
    }
    /// One that has no default.
    std::string letters(const json& object, const std::string& key) const {
        if (json_member(object, key).is_null()) refuse("a member '", key, "' is missing");
        return letters(object, key, "");
    }
    const json::array_t& list(const json& object, const std::string& key) const {
        static const json::array_t none;
        const json& value = json_member(object, key);
        return is(value, value.is_array(), key, "a list") ? value.get_ref<const json::array_t&>() : none;
    }
    const json::object_t& table(const json& object, const std::string& key) const {
        static const json::object_t none;
        const json& value = json_member(object, key);
        return is(value, value.is_object(), key, "an object") ? value.get_ref<const json::object_t&>() : none;
    }

private:
    bool is(const json& value, bool fits, const std::string& key, std::string_view wanted) const {
        if (!fits && !value.is_null()) refuse("'", printable_name(key), "' must be ", wanted);
        return fits;
    }

    std::string path_;
    status& outcome_;
};

} // namespace ingrain::detail::tokenizing
