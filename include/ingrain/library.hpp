/// The optional library's C API as a class, on xtensor's arrays. It compiles about as soon as xtensor alone.
#pragma once

#include <ingrain/base/status.hpp>
#include <ingrain/base/xtensor.hpp>
#include <ingrain/ingrain.h>

#include <array>
#include <memory>
#include <string>

namespace ingrain::library {

using settings = ingrain_settings;
using port = ingrain_port;

template <class Value>
concept element = std::same_as<Value, float> || std::same_as<Value, std::int32_t> ||
                  std::same_as<Value, std::int64_t> || std::same_as<Value, std::uint8_t>;

/// A row-major xt::xtensor, xt::xarray or adaptor.
template <class Data>
concept container = std::derived_from<Data, xt::xcontainer<Data>> && element<typename Data::value_type> &&
                    Data::static_layout == xt::layout_type::row_major;

/// A call that fails throws `error`.
class model {
public:
    explicit model(const std::string& path, const settings& chosen = {}) {
        ingrain_model* opened = nullptr;
        check(ingrain_open(path.c_str(), &chosen, &opened));
        own_.reset(opened);
    }

    std::vector<port> ports(ingrain_port_kind kind) const {
        std::vector<port> all(ingrain_port_count(get(), kind));
        for (std::size_t at = 0; at < all.size(); ++at) check(ingrain_describe(get(), kind, at, &all[at]));
        return all;
    }

    /// One step on the inputs and then the targets. Returns the loss before the update.
    template <container... Data> float train(const Data&... data) { return loss_of(&ingrain_train, data...); }
    template <container... Data> float evaluate(const Data&... data) { return loss_of(&ingrain_evaluate, data...); }
    void set_learning_rate(double rate) { check(ingrain_set_learning_rate(get(), rate)); }

    /// The first output. `output(index)` then gives any other.
    template <container... Data> array<float> predict(const Data&... inputs) {
        const std::array tensors{tensor_of(inputs)...};
        check(ingrain_predict(get(), tensors.data(), tensors.size(), nullptr, 0));
        return output(0);
    }
    template <element Value = float> array<Value> output(std::size_t index) const {
        port found{};
        check(ingrain_describe_result(get(), index, &found));
        array<Value> values = array_for<Value>(found);
        const ingrain_buffer place{values.data(), type_of<Value>, values.size()};
        check(ingrain_get_result(get(), index, &place));
        return values;
    }

    /// In PyTorch's shape and order.
    array<float> weight(const std::string& name) const {
        array<float> values;
        for (const port& each : ports(INGRAIN_WEIGHT))
            if (each.name == name) values = array_for<float>(each);
        check(ingrain_get_weight(get(), name.c_str(), values.data(), values.size()));
        return values;
    }
    template <container Data> void set_weight(const std::string& name, const Data& values) {
        for (const port& each : ports(INGRAIN_WEIGHT))
            if (each.name == name &&
                !std::equal(values.shape().begin(), values.shape().end(), each.extents, each.extents + each.rank,
                            [](auto ours, auto its) { return std::cmp_equal(ours, its); }))
                status(failure::wrong_shape, "'", name, "' was given values of another shape than its own").check();
        check(ingrain_set_weight(get(), name.c_str(), values.data(), values.size()));
    }

    void save_checkpoint(const std::string& path) const { check(ingrain_save_checkpoint(get(), path.c_str())); }
    void load_checkpoint(const std::string& path) { check(ingrain_load_checkpoint(get(), path.c_str())); }
    void check_export() const { check(ingrain_check_export(get())); }
    /// Writes the file that was opened, with the present weights.
    void save(const std::string& path) { check(ingrain_export(get(), path.c_str())); }

    /// For the calls of ingrain.h.
    ingrain_model* get() { return own_.get(); }
    const ingrain_model* get() const { return own_.get(); }

private:
    template <element Value>
    static constexpr ingrain_type type_of = std::same_as<Value, float>          ? INGRAIN_FLOAT32
                                            : std::same_as<Value, std::int32_t> ? INGRAIN_INT32
                                            : std::same_as<Value, std::int64_t> ? INGRAIN_INT64
                                                                                : INGRAIN_UINT8;

    static void check(ingrain_status outcome) {
        if (outcome != INGRAIN_OK) status(static_cast<failure>(outcome), ingrain_message()).check();
    }

    template <container Data> static ingrain_tensor tensor_of(const Data& data) {
        ingrain_tensor made{data.data(), type_of<typename Data::value_type>, static_cast<int>(data.dimension()), {}};
        for (std::size_t axis = 0; axis < data.dimension() && axis < std::size(made.extents); ++axis)
            made.extents[axis] = static_cast<std::int64_t>(data.shape()[axis]);
        return made;
    }

    template <element Value> static array<Value> array_for(const port& found) {
        return array<Value>::from_shape(std::vector<std::size_t>(found.extents, found.extents + found.rank));
    }

    template <container... Data> float loss_of(decltype(&ingrain_train) call, const Data&... data) {
        const std::array tensors{tensor_of(data)...};
        float loss = 0;
        check(call(get(), tensors.data(), tensors.size(), &loss));
        return loss;
    }

    std::unique_ptr<ingrain_model, void (*)(ingrain_model*)> own_{nullptr, &ingrain_close};
};

} // namespace ingrain::library
