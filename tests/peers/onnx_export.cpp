/// Exports models to the folder it is given, each with inputs and ingrain's outputs for them, for onnx_export.py.
#include "support/exported_models.hpp"

#include <ingrain/ingrain.hpp>
#include <ingrain/io/onnx/export.hpp>

#include <random>

namespace {

namespace ig = ingrain;
namespace onnx = ig::detail::onnx;

std::mt19937 generator;

ig::array<float> random_array(const ig::shape& extents, float low, float high) {
    auto values =
        ig::array<float>::from_shape(std::vector<std::size_t>(extents.extents, extents.extents + extents.rank));
    for (float& value : values) value = std::uniform_real_distribution(low, high)(generator);
    return values;
}

template <ig::dtype Element> auto random_input(const ig::shape& extents) {
    if constexpr (Element == ig::dtype::real)
        return random_array(extents, -1, 1);
    else
        return ig::array<int>(xt::cast<int>(random_array(extents, 0, 3.99F)));
}

void save(const std::string& stem, const ig::port_info& port, const auto& values) {
    const std::string label(port.name);
    const onnx::integers extents(values.shape().begin(), values.shape().end());
    const onnx::tensor_proto stored = onnx::make_tensor(label, onnx::type_of(port.element), extents, values.storage());
    ig::detail::write_file(stem + "." + label + ".pb", onnx::encode(stored)).check();
}

template <ig::model Model, ig::options Options = ig::options{.batch = 3}> void write_case(const std::string& stem) {
    ig::predictor<Model, Options, ig::backend::reference> predictor;
    using ports = typename decltype(predictor)::executors_type;
    for (const ig::parameter_info& each : predictor.parameters())
        predictor.set_parameter(each.name, random_array(each.shape, each.name.ends_with("_var") ? 0.5F : -1, 1));
    export_onnx(predictor, stem + ".onnx");

    [&]<std::size_t... Input, std::size_t... Output>(std::index_sequence<Input...>, std::index_sequence<Output...>) {
        const std::tuple inputs{
            random_input<ports::input_info(Input).element>(ports::input_info(Input).shape.for_samples(2))...};
        predictor.predict(std::get<Input>(inputs)...);
        (save(stem, ports::input_info(Input), std::get<Input>(inputs)), ...);
        (save(stem, ports::output_info(Output), predictor.template output<Output>()), ...);
    }(std::make_index_sequence<ports::input_count>{}, std::make_index_sequence<ports::output_count>{});
}

} // namespace

int main(int count, char** arguments) {
    using namespace exported;
    using enum ig::layout_id;
    const std::string folder = count > 1 ? arguments[1] : ".";
    write_case<arithmetic>(folder + "/arithmetic");
    write_case<images<nhwc>>(folder + "/nhwc");
    write_case<images<nchw>, {.batch = 2, .input_layout = nhwc, .output_layout = nhwc}>(folder + "/nchw");
    write_case<sequences>(folder + "/sequences");
    write_case<control>(folder + "/control");
}
