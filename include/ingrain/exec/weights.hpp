/// Parameters by name, in PyTorch's order whatever order they are stored in.
#pragma once

#include <ingrain/base/finite.hpp>
#include <ingrain/base/random.hpp>
#include <ingrain/exec/memory.hpp>
#include <ingrain/exec/user_data.hpp>

namespace ingrain::detail {

/// It knows its model only at run time, so a program holds one copy of this code for all its models.
template <std::floating_point Scalar> class weights {
public:
    weights(std::span<const placed_parameter> table, const memory& regions) : table_(table), memory_(regions) {}

    /// A value depends on the seed, its parameter's name and its place in PyTorch's order, so it is the same on every
    /// backend and does not change when other layers do.
    void initialise(std::uint64_t seed, std::span<const double> listed) const {
        for (const placed_parameter& each : table_) initialise(each, each.start, seed, listed);
    }
    void initialise(const placed_parameter& each, const initializer& start, std::uint64_t seed,
                    std::span<const double> listed) const {
        if (memory_.read_only(each)) return;
        const random_stream stream = random_stream(seed).split(hash(each.name));
        Scalar* const packed = values_of(each);
        std::fill_n(packed, each.stored_size, Scalar{});
        if (start.rule == initializer::kind::constant && start.a == 0) return;
        each.packing.for_each_place(each.shape.size(), [&](isize at, isize place) {
            packed[place] = static_cast<Scalar>(first_value(start, stream, static_cast<std::size_t>(at), listed));
        });
    }

    result<array<Scalar>> values(std::string_view label) const {
        const placed_parameter* const found = find_placed(table_, label);
        if (found == nullptr) return unknown(label);
        return unpacked(*found, values_of(*found), 1);
    }

    /// Zeros for a parameter that has no gradient.
    result<array<Scalar>> gradient(std::string_view label, Scalar scale) const {
        const placed_parameter* const found = find_placed(table_, label);
        if (found == nullptr) return unknown(label);
        return unpacked(
            *found,
            found->gradient_offset < 0 ? nullptr : memory_.at<Scalar>(region::optimizer_state, found->gradient_offset),
            scale);
    }

    /// The last parameter whose kept gradient is not finite. The cause lies just after it.
    std::string_view spoilt_gradient() const {
        for (std::size_t index = table_.size(); index-- > 0;)
            for (isize at = 0; table_[index].gradient_offset >= 0 && at < table_[index].stored_size; ++at)
                if (!is_finite(memory_.at<Scalar>(region::optimizer_state, table_[index].gradient_offset)[at]))
                    return table_[index].name;
        return {};
    }

    template <user_data Data> status assign(std::string_view label, const Data& data) const {
        const placed_parameter* const found = find_placed(table_, label);
        if (found == nullptr) return unknown(label);
        if (memory_.read_only(*found)) return cannot_change(*found);
        int samples = 0;
        if (status fits = check_shape(data, {"parameter", label}, found->shape, samples); !fits) return fits;
        with_elements(data, [&](auto source) {
            found->packing.for_each_place(found->shape.size(), [&, packed = values_of(*found)](isize, isize place) {
                packed[place] = static_cast<Scalar>(*source);
                ++source;
            });
        });
        return {};
    }

    std::span<const placed_parameter> table() const { return table_; }

    /// In place of one of the optimizer's slots: the parameter itself.
    static constexpr int own_values = -1;

    /// A parameter's values, or one slot of the optimizer's state for it, in PyTorch's order.
    std::vector<Scalar> copy(const placed_parameter& each, int slot = own_values) const {
        std::vector<Scalar> plain(static_cast<std::size_t>(each.shape.size()));
        const Scalar* const packed = values_of(each, slot);
        each.packing.for_each_place(each.shape.size(),
                                    [&](isize at, isize place) { plain.data()[at] = packed[place]; });
        return plain;
    }

    /// The same as they are stored: in any order, and with zeros for padding.
    std::span<Scalar> stored(const placed_parameter& each, int slot = own_values) const {
        return {values_of(each, slot), static_cast<std::size_t>(each.stored_size)};
    }

    /// Whether store() may be called. A read-only parameter takes only the values that it has, so that a trainer on an
    /// image can load its own checkpoint.
    status accepts(const placed_parameter& each, std::span<const Scalar> plain) const {
        if (memory_.read_only(each))
            for (isize at = 0; const Scalar value : plain)
                if (values_of(each)[each.packing.position(at++)] != value) return cannot_change(each);
        return {};
    }

    /// The inverse of copy().
    void store(const placed_parameter& each, std::span<const Scalar> plain, int slot = own_values) const {
        if (memory_.read_only(each)) return accepts(each, plain).check();
        Scalar* const packed = values_of(each, slot);
        std::fill_n(packed, each.stored_size, Scalar{});
        each.packing.for_each_place(each.shape.size(),
                                    [&](isize at, isize place) { packed[place] = plain.data()[at]; });
    }

private:
    Scalar* values_of(const placed_parameter& each, int slot = own_values) const {
        return slot == own_values
                   ? memory_.at<Scalar>(each.home(), each.offset)
                   : memory_.at<Scalar>(region::optimizer_state, each.state_offset + slot * each.state_stride);
    }

    status unknown(std::string_view label) const {
        constexpr std::size_t most = 6;
        message known;
        for (std::size_t at = 0; at < table_.size() && at < most; ++at)
            known.append(at > 0 ? ", " : "", table_[at].name);
        return status(failure::unknown_name, "there is no parameter named '", label, "'; the model has ",
                      table_.empty() ? "none" : "", known, table_.size() > most ? ", ..." : "");
    }

    static array<Scalar> unpacked(const placed_parameter& each, const Scalar* packed, Scalar scale) {
        auto copy = array<Scalar>::from_shape(
            std::vector<std::size_t>(each.shape.extents, each.shape.extents + each.shape.rank));
        each.packing.for_each_place(each.shape.size(), [&, plain = copy.data()](isize at, isize place) {
            plain[at] = packed == nullptr ? 0 : scale * packed[place];
        });
        return copy;
    }

    static double first_value(const initializer& start, const random_stream& stream, std::size_t at,
                              std::span<const double> listed) {
        switch (start.rule) {
        case initializer::kind::uniform: return start.a + (start.b - start.a) * stream.uniform(at);
        case initializer::kind::normal: return start.a + start.b * stream.normal(at);
        case initializer::kind::fan_in: return (2 * stream.uniform(at) - 1) / std::sqrt(start.a);
        case initializer::kind::listed: return listed[static_cast<std::size_t>(start.a) + at];
        default: return start.a;
        }
    }

    std::span<const placed_parameter> table_;
    const memory& memory_;
};

} // namespace ingrain::detail
