/// What all trainers and predictors have in common: weights by name.
#pragma once

#include <ingrain/exec/profile.hpp>
#include <ingrain/exec/weights.hpp>

namespace ingrain {
namespace detail {

/// The library's own way into a trainer or a predictor, for what saves, restores or shares its state.
struct trainer_access {
    static auto& executors(auto& owner) { return owner.executors_; }
    static auto& steps(auto& owner) { return owner.steps_; }
    /// One whose calls take several passes has the outputs of them all.
    static bool read_output(const auto& owner, std::size_t index, std::vector<double>& values) {
        if constexpr (requires { owner.read_output(index, values); })
            return owner.read_output(index, values);
        else
            return owner.executors_.read_output(index, values);
    }
};

template <class Executors>
    requires std::is_class_v<Executors>
class weight_front {
public:
    using executors_type = Executors;
    using scalar = typename Executors::scalar;

    /// A copy, in PyTorch's shape and order.
    array<scalar> parameter(std::string_view label) const { return try_parameter(label).value(); }
    result<array<scalar>> try_parameter(std::string_view label) const { return executors_.weights().values(label); }

    template <user_data Data> void set_parameter(std::string_view label, const Data& values) {
        try_set_parameter(label, values).check();
    }
    template <user_data Data> status try_set_parameter(std::string_view label, const Data& values) {
        return executors_.weights().assign(label, values);
    }

    int threads() const { return executors_.threads(); }
    /// Under options.profile: the time of each step so far, of training in a trainer.
    ingrain::profile profile() const { return executors_.profile(); }

protected:
    friend trainer_access;

    explicit weight_front(Executors&& made) : executors_(std::move(made)) {}

    Executors executors_;
};

} // namespace detail

/// A trainer or a predictor.
template <class Owner>
concept weight_owner = std::derived_from<Owner, detail::weight_front<typename Owner::executors_type>>;

namespace detail {

/// One of the compiled executor.
template <class Owner>
concept compiled_owner = weight_owner<Owner> && requires { typename Owner::executors_type::recipe; };

template <weight_owner Owner> std::span<std::byte> region_of(const Owner& owner, region which) {
    const auto& executors = trainer_access::executors(owner);
    return executors.regions().whole(which, executors.bytes(which));
}

template <weight_owner Owner> std::span<const placed_parameter> table_of(const Owner& owner) {
    return trainer_access::executors(owner).placed;
}

template <weight_owner Owner> int max_batch_of(const Owner& owner) {
    if constexpr (requires { owner.max_batch(); })
        return owner.max_batch();
    else
        return trainer_access::executors(owner).max_batch;
}

} // namespace detail
} // namespace ingrain
