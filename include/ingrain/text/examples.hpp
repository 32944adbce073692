/// A language model's training data: JSONL or plain text, streamed from the disk. Needs nlohmann/json, PCRE2 and
/// utf8proc.
#pragma once

#include <ingrain/text/data/document.hpp>
#include <ingrain/text/data/forms.hpp>

namespace ingrain {

struct example_options {
    /// A longer line of JSONL is cut at its end, and plain text is split into examples of this length. 0 is no limit
    /// for JSONL, and 1024 for plain text.
    int max_length = 0;
    /// If positive, the model's: a tokenizer may have more tokens, and a line with one of those is refused.
    int vocabulary = 0;
};

/// Opening checks every line and keeps 32 bytes an example. Copies share the file, and any threads may read at once.
class example_file {
public:
    static result<example_file> try_open(const std::string& path, text_format format,
                                         const example_options& chosen = {}) {
        if (chosen.max_length < 0)
            return status(failure::invalid_argument, "max_length is ", chosen.max_length, "; give 0 or more");
        result<detail::stored_file> file = detail::stored_file::open(path);
        if (!file) return status(file);
        result<detail::chat::text_layout> layout = detail::chat::layout_of(file.value());
        if (!layout) return status(layout);
        const auto [json_lines, first] = layout.value();
        if (first == file.value().size()) return file.value().complaint("it is empty");

        const auto made =
            std::make_shared<survey>(survey{std::move(file).value(), std::move(format.parts_),
                                            static_cast<std::size_t>(chosen.max_length), chosen.vocabulary});
        if (status sound = json_lines ? made->read_lines(first) : made->read_document(first); !sound) return sound;
        if (made->entries.empty()) return made->file.complaint("it has no examples");
        return example_file(made);
    }
    static example_file open(const std::string& path, text_format format, const example_options& chosen = {}) {
        return try_open(path, std::move(format), chosen).value();
    }

    std::size_t size() const { return all_->entries.size(); }

    /// Reads and tokenises it again. Fails if the file has changed.
    result<example> try_at(std::size_t index) const {
        if (index >= size()) return no_such(index);
        if (all_->plain) {
            result<std::vector<token>> ids =
                all_->plain->tokens(all_->file, all_->format->words, std::uint64_t{index} * all_->max_length,
                                    static_cast<std::size_t>(length(index)));
            if (!ids) return status(ids);
            return example{ids.value(), ids.value()};
        }
        result<std::string> letters = all_->entries[index].bytes.read_again(all_->file);
        if (!letters) return status(letters);
        result<example> made = detail::chat::line_encoder(*all_->format).encode(letters.value());
        if (made) all_->shorten(made.value());
        return made;
    }
    example at(std::size_t index) const { return try_at(index).value(); }

    /// After cutting.
    int length(std::size_t index) const { return entry_at(index).length; }
    /// How many labels count after the first position, which nothing predicts. It may be 0.
    int counted(std::size_t index) const { return entry_at(index).counted; }
    /// The line on which it begins, from 1.
    std::size_t line(std::size_t index) const { return static_cast<std::size_t>(entry_at(index).line); }

    /// How many examples lost their end.
    std::size_t cut() const { return all_->cut; }
    int longest() const { return all_->longest; }
    /// Of all ids and labels. A template that shows the date is given a fixed one for this, so it is the same tomorrow.
    std::uint64_t fingerprint() const { return all_->fingerprint.whole(); }

private:
    struct entry {
        detail::chat::file_part bytes;
        std::uint64_t line;
        int length, counted;
    };

    struct survey {
        detail::stored_file file;
        std::shared_ptr<const detail::chat::format_parts> format;
        std::size_t max_length;
        int vocabulary;
        std::vector<entry> entries = {};
        std::optional<detail::chat::document> plain = {};
        std::size_t cut = 0;
        int longest = 0;
        detail::chat::digest fingerprint = {};

        bool shorten(example& made) const {
            if (max_length == 0 || made.ids.size() <= max_length) return false;
            made.ids.resize(max_length);
            made.labels.resize(max_length);
            return true;
        }

        bool is_beyond(token id) const { return vocabulary > 0 && id >= vocabulary; }
        status beyond(token id, std::uint64_t line) const {
            return file.complaint("line ", line, ": its token '", detail::printable_name(format->words.text_of(id)),
                                  "' has the id ", id, ", and the model has embeddings for only ", vocabulary,
                                  " tokens");
        }

        void add(const example& made, const detail::chat::file_part& bytes, std::uint64_t line) {
            int counted = 0;
            for (std::size_t at = 1; at < made.labels.size(); ++at) counted += made.labels[at] != not_counted ? 1 : 0;
            entries.push_back({bytes, line, static_cast<int>(made.ids.size()), counted});
            longest = std::max(longest, entries.back().length);
        }

        void add_to_fingerprint(const example& made) {
            fingerprint.add(static_cast<std::int32_t>(made.ids.size()));
            for (const auto* numbers : {&made.ids, &made.labels})
                for (const token number : *numbers) fingerprint.add(number);
        }

        status read_lines(std::uint64_t first) {
            std::tm fixed_date = {};
            fixed_date.tm_mday = 1;
            for (detail::chat::line_reader lines(file, first);;) {
                result<detail::chat::file_line> next = lines.next();
                if (!next || next.value().letters.empty()) return next;
                const auto [letters, offset, number] = next.value();
                detail::chat::line_encoder encoder(*format);
                result<example> made = encoder.encode(letters);
                if (made) {
                    cut += shorten(made.value()) ? 1U : 0U;
                    add(made.value(), detail::chat::file_part::of(offset, letters), number);
                    if (encoder.read_clock()) made = detail::chat::line_encoder(*format, &fixed_date).encode(letters);
                }
                if (!made) return bad_line(letters, number, made);
                if (made.value().ids.empty()) return file.complaint("line ", number, ": it has no tokens");
                shorten(made.value());
                if (const token highest = std::ranges::max(made.value().ids); is_beyond(highest))
                    return beyond(highest, number);
                add_to_fingerprint(made.value());
            }
        }

        status bad_line(std::string_view letters, std::uint64_t number, const status& cause) const {
            const std::string_view seen = detail::jinja::stripped_right(letters);
            if (detail::chat::opens_with(seen, "{") && (seen.ends_with('{') || seen.ends_with('[')))
                return file.complaint("line ", number,
                                      ": its JSON goes on over several lines, as when pretty-printed; ",
                                      "expected one object a line, which `jq -c` makes");
            // A long path would leave too little room for the cause.
            const std::size_t slash =
                file.path().size() + cause.message().size() > 290 ? file.path().rfind('/') + 1 : 0;
            return detail::file_complaint(
                file.path().substr(slash), "line ", number, ": ", cause.message(),
                detail::chat::is_named_as_json(file.path()) ? "" : " (the file is taken for JSONL by its first lines)");
        }

        status read_document(std::uint64_t first) {
            if (max_length == 0) max_length = 1024;
            example part;
            status known;
            std::uint64_t first_line = 1;
            const auto close_part = [&] {
                part.labels = part.ids;
                add(part, {}, first_line);
                add_to_fingerprint(part);
                part.ids.clear();
            };
            result<detail::chat::document> read =
                detail::chat::document::survey(file, first, format->words, [&](token id, std::uint64_t line) {
                    if (is_beyond(id) && known) known = beyond(id, line);
                    if (part.ids.empty()) first_line = line;
                    part.ids.push_back(id);
                    if (part.ids.size() == max_length) close_part();
                });
            if (!read) return read;
            if (!known) return known;
            if (!part.ids.empty()) close_part();
            plain = std::move(read).value();
            return {};
        }
    };

    explicit example_file(std::shared_ptr<const survey> all) : all_(std::move(all)) {}

    status no_such(std::size_t index) const {
        return status(failure::out_of_range, "there is no example ", index, "; the file has ", size());
    }
    const entry& entry_at(std::size_t index) const {
        if (index >= size()) no_such(index).check();
        return all_->entries[index];
    }

    std::shared_ptr<const survey> all_;
};

} // namespace ingrain
