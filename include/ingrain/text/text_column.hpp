/// A column of a table as an encoder's input. Needs what records.hpp and tokenizer.hpp do.
#pragma once

#include <ingrain/base/xtensor.hpp>
#include <ingrain/io/class_names.hpp>
#include <ingrain/text/tokenizer.hpp>

namespace ingrain {

/// Each text is tokenised once. The ids go to the disk past 4 MiB, and 8 bytes a text stay in memory. Copies share
/// them, and any threads may read at once.
class text_column {
public:
    /// A text of more than `max_length` tokens is cut as by transformers' truncation=True, and keeps the special tokens
    /// around it. 0 is the tokenizer's max_length(), or no limit if it has none.
    static result<text_column> try_create(const record_file& file, std::size_t column, const tokenizer& words,
                                          int max_length = 0) {
        const detail::tokenizing::pipeline& steps = *words.pipeline_;
        if (max_length == 0) max_length = words.max_length().value_or(INT32_MAX);
        if (std::cmp_less_equal(max_length, steps.frame_size()))
            return status(failure::invalid_argument, "max_length is ", max_length, "; it must be more than the ",
                          steps.frame_size(), " special tokens around a text");
        survey made{.pad = pad_of(words)};
        detail::byte_spool spool(file.path(), std::size_t{4} << 20U);
        for (std::size_t row = 0; row < file.size(); ++row) {
            result<std::string> cell = file.try_cell(row, column);
            if (!cell) return status(cell);
            result<std::vector<token>> encoded = words.try_encode(cell.value());
            if (!encoded) return file.complaint(row, column, encoded.message());
            std::vector<token>& ids = encoded.value();
            if (ids.empty())
                return file.complaint(row, column, "the text has no tokens; fill it in, or delete the row");
            made.blank += ids.size() == steps.frame_size() ? 1U : 0U;
            made.cut += steps.truncate(ids, static_cast<std::size_t>(max_length)) ? 1U : 0U;
            made.longest = std::max(made.longest, static_cast<int>(ids.size()));
            made.starts.push_back(made.starts.back() + ids.size());
            made.hash.add_bits(ids.size());
            for (const token id : ids) made.hash.add_bits(static_cast<std::uint64_t>(id));
            const auto* const bytes = reinterpret_cast<const unsigned char*>(ids.data());
            if (status kept = spool.append({bytes, ids.size() * sizeof(token)}); !kept) return kept;
        }
        result<detail::byte_store> stored = spool.finish();
        if (!stored) return status(stored);
        made.ids = std::move(stored).value();
        return text_column(std::make_shared<const survey>(std::move(made)));
    }
    static text_column create(const record_file& file, std::size_t column, const tokenizer& words, int max_length = 0) {
        return try_create(file, column, words, max_length).value();
    }

    std::size_t size() const { return all_->starts.size() - 1; }
    /// These two are after cutting.
    int longest() const { return all_->longest; }
    int length(std::size_t row) const {
        detail::check_indices({&row, 1}, size()).check();
        return static_cast<int>(all_->starts[row + 1] - all_->starts[row]);
    }
    /// How many texts were cut, and how many have nothing but the special tokens.
    std::size_t cut() const { return all_->cut; }
    std::size_t blank() const { return all_->blank; }
    /// Of all the ids.
    std::uint64_t fingerprint() const { return all_->hash.value(); }

    /// Fills each of the three that is not null as [rows.size(), padded], with the padding on the right. Type ids are
    /// 0.
    status gather(std::span<const std::size_t> rows, int padded, std::int32_t* ids, std::int32_t* mask,
                  std::int32_t* types) const {
        if (status inside = detail::check_indices(rows, size()); !inside) return inside;
        detail::file_bytes scratch;
        for (std::size_t at = 0; at < rows.size(); ++at) {
            const int count = length(rows[at]);
            if (count > padded)
                return status(failure::wrong_shape, "text ", rows[at], " has ", count,
                              " tokens, too many for a length of ", padded);
            const std::size_t first = at * static_cast<std::size_t>(padded);
            if (types != nullptr) std::fill_n(types + first, padded, 0);
            if (mask != nullptr) std::fill_n(std::fill_n(mask + first, count, 1), padded - count, 0);
            if (ids == nullptr) continue;
            const std::size_t bytes = static_cast<std::size_t>(count) * sizeof(token);
            result<const unsigned char*> stored =
                all_->ids.view(all_->starts[rows[at]] * sizeof(token), bytes, scratch);
            if (!stored) return status(stored);
            std::memcpy(ids + first, stored.value(), bytes);
            std::fill_n(ids + first + count, padded - count, all_->pad);
        }
        return {};
    }

private:
    struct survey {
        token pad = 0;
        detail::byte_store ids{detail::file_bytes{}};
        std::vector<std::uint64_t> starts{0};
        int longest = 0;
        std::size_t cut = 0, blank = 0;
        ingrain::fingerprint hash{};
    };

    explicit text_column(std::shared_ptr<const survey> all) : all_(std::move(all)) {}

    /// A tokenizer that has none, as GPT-2's, pads with eos_token, which the mask hides.
    static token pad_of(const tokenizer& words) {
        if (const std::optional<token> named = words.special("pad_token")) return *named;
        const std::optional<token> own = words.pipeline_->batches().pad;
        return own && std::cmp_less(*own, words.size()) ? *own : words.special("eos_token").value_or(0);
    }

    std::shared_ptr<const survey> all_;
};

/// A data set for `fit`: ids, the mask, type ids if `TypeIds`, and each label's class. A batch is padded to its longest
/// text.
template <bool TypeIds = false> class labelled_texts {
public:
    using batch_type = decltype(std::tuple_cat(std::array<array<std::int32_t>, TypeIds ? 4 : 3>{}));

    /// `file` is the one that the texts are from. Without `known` classes, such as those of the training data, they are
    /// the ones in its column `labels`.
    static result<labelled_texts> try_create(text_column texts, const record_file& file, std::size_t labels,
                                             const std::optional<class_names>& known = {}) {
        if (file.size() != texts.size())
            return detail::file_complaint(file.path(), "it has ", file.size(), " labels for ", texts.size(), " texts");
        result<std::vector<std::string>> written = try_labels_in(file, labels);
        if (!written) return status(written);
        result<class_names> names = known ? result<class_names>(*known) : class_names::try_of(written.value());
        if (!names) return status(names);
        labelled_texts made(std::move(texts), std::move(names).value());
        for (const std::string& label : written.value()) {
            const std::optional<int> index = made.classes_.index_of(label);
            if (!index)
                return file.complaint(made.labels_.size(), labels, "'", detail::printable_name(label),
                                      "' is not one of the ", made.classes_.size(), " classes");
            made.labels_.push_back(*index);
        }
        return made;
    }
    static labelled_texts create(text_column texts, const record_file& file, std::size_t labels,
                                 const std::optional<class_names>& known = {}) {
        return try_create(std::move(texts), file, labels, known).value();
    }

    std::size_t size() const { return labels_.size(); }
    const text_column& texts() const { return texts_; }
    const class_names& classes() const { return classes_; }

    status gather(std::span<const std::size_t> rows, batch_type& filled) const {
        if (status inside = detail::check_indices(rows, size()); !inside) return inside;
        int padded = 0;
        for (const std::size_t row : rows) padded = std::max(padded, texts_.length(row));
        const auto sized = [&](array<std::int32_t>& each) {
            each.resize({rows.size(), static_cast<std::size_t>(padded)});
            return each.data();
        };
        array<std::int32_t>& labels = std::get<TypeIds ? 3 : 2>(filled);
        labels.resize({rows.size()});
        std::ranges::transform(rows, labels.data(), [&](std::size_t row) { return labels_[row]; });
        return texts_.gather(rows, padded, sized(std::get<0>(filled)), sized(std::get<1>(filled)),
                             TypeIds ? sized(std::get<2>(filled)) : nullptr);
    }

private:
    labelled_texts(text_column all, class_names names) : texts_(std::move(all)), classes_(std::move(names)) {}

    text_column texts_;
    class_names classes_;
    std::vector<std::int32_t> labels_;
};

} // namespace ingrain
