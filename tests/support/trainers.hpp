/// The executor under test: the run-time one if the build says so, and otherwise the compiled one, which needs nothing
/// but headers. A test that names ig::trainer always has the compiled one.
#pragma once

#include "support/compare.hpp"

#include <ingrain/ingrain.hpp>

#ifdef INGRAIN_TEST_RUNTIME
#include "support/runtime_trainers.hpp"
#endif

namespace support {

namespace ig = ingrain;

#ifdef INGRAIN_TEST_RUNTIME
using planned::predictor, planned::predictor_of, planned::trainer;
#else
using ig::predictor, ig::predictor_of, ig::trainer;
#endif

template <class Trainer> struct recipe_of : Trainer::recipe {};
template <ig::detail::compiled_owner Trainer> struct recipe_of<Trainer> : Trainer::executors_type::recipe {};

/// Both executors count and describe their ports alike.
const auto& ports_of(const ig::weight_owner auto& owner) { return ig::detail::trainer_access::executors(owner); }

/// One output of the last call.
template <ig::weight_owner Owner> ig::array<double> output_of(const Owner& owner, std::size_t index = 0) {
    if constexpr (ig::detail::compiled_owner<Owner>) {
        ig::array<double> found;
        ig::detail::for_each_index<static_cast<int>(Owner::executors_type::output_count)>([&]<int At>() {
            if (std::cmp_not_equal(At, index)) return;
            const auto values = owner.template output<At>();
            found.resize(std::vector<std::size_t>(values.shape().begin(), values.shape().end()));
            std::copy_n(values.data(), values.size(), found.data());
        });
        return found;
    } else {
        return owner.template output<double>(index);
    }
}

/// Every parameter, one after another in the order of their names.
numbers weights_of(const ig::weight_owner auto& owner) {
    auto parameters = owner.parameters();
    std::ranges::sort(parameters, {}, &ig::parameter_info::name);
    numbers all;
    for (const ig::parameter_info& each : parameters)
        for (const double value : flat(owner.parameter(each.name))) all.push_back(value);
    return all;
}

} // namespace support
