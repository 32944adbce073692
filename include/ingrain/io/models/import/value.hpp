/// A tensor of a file, as the rules of its operators see it.
#pragma once

#include <ingrain/io/bytes/stored_numbers.hpp>
#include <ingrain/io/models/import/batch_numbers.hpp>
#include <ingrain/io/models/import/description.hpp>

#include <memory>

namespace ingrain::detail::importing {

/// Where the samples lie in a tensor of the file: along `axis`, at a distance of `step`.
struct batch_place {
    int axis = -1; ///< With one sample, a reshape can leave it open.
    std::int64_t step = 1;

    friend bool operator==(const batch_place&, const batch_place&) = default;
};

/// A tensor of the file: a constant, or a view of a variable. Reshapes and transposes change the view and call nothing,
/// so those that an exporter puts around its operators cancel. The default one is an absent operand.
struct value {
    importer* owner = nullptr;
    dims shape;
    dtype element = dtype::real;
    /// Of a constant: where each element lies. Moving elements moves these, so a weight keeps its way back to the file.
    std::shared_ptr<const places> origins{};
    variable source{};
    dims order{};         ///< The axes, outermost first, as the variable holds each sample.
    bool batched = false; ///< Whether it depends on the samples, each by itself.
    batch_place batch{};
    /// Of one that is not batched: whether an extent follows from the size of a dynamic batch, as a first state's does.
    bool sized_by_batch = false;
    std::optional<stored_type> narrow_type{}; ///< The file's type, if it is float64 or holds less than `element`.

    explicit operator bool() const { return owner != nullptr; }
    bool is_constant() const { return origins != nullptr; }
    /// False after an operator that is not supported.
    bool is_known() const { return is_constant() || source != variable::absent; }

    importer& in() const {
        require(owner != nullptr, "an operand is missing");
        return *owner;
    }
    int rank() const { return static_cast<int>(shape.size()); }
    std::int64_t size() const { return count_of(shape); }
    /// Negative axes count from the end.
    int axis(std::int64_t index) const {
        require(-rank() <= index && index < rank(), "shape ", shape, " has no axis ", index);
        return static_cast<int>(index < 0 ? index + rank() : index);
    }
    std::int64_t extent(std::int64_t index) const { return shape[at(axis(index))]; }

    /// Whether it is a constant with a number that follows from the size of a dynamic batch.
    bool counts_samples() const;
    /// Whether it is sized by the batch along this axis.
    bool follows_batch(std::int64_t along) const;
    /// Those of a constant that does not count samples.
    std::vector<double> numbers() const;
    dims integers() const;
    /// Those of any constant, at the batch that the file is read at or else at one of the other two.
    std::vector<double> numbers_at(double other_batches::* which = nullptr) const;
    /// The integers of a shape or of indices. The caller must see to it that any which count samples meet the batch.
    dims extents() const;
    double number() const {
        require(size() == 1, "an operand is ", shape, " where one number is expected");
        return numbers().front();
    }
};

using values = std::vector<value>;

} // namespace ingrain::detail::importing
