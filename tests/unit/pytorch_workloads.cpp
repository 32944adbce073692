/// Small versions of the benchmark's models against those of its PyTorch peer. Parameters are matched by their order.
#include "support/pytorch.hpp"

#include <autoencoder.hpp>
#include <cnn.hpp>
#include <dscnn.hpp>
#include <mlp.hpp>
#include <mlp_tiny.hpp>
#include <mobilenetv2.hpp>
#include <resnet18.hpp>
#include <resnet8.hpp>
#include <transformer.hpp>

namespace pytorch_workloads_test {

using namespace workloads;
using support::numbers;

constexpr ig::options small{.batch = 4, .kernels = ig::kernel_calls::shared};

/// map(n) of whole numbers below 1009, as in tests/fixtures/families/workloads.py.
numbers scattered(ig::isize stream, const ig::shape& extents, auto map) {
    numbers values;
    for (ig::isize at = 0; at < extents.size(); ++at)
        values.push_back(static_cast<double>(map((at * at * 7919 + at * 104729 * (stream + 1)) % 1000003 % 1009)));
    return values;
}

double as_real(ig::isize number) { return static_cast<double>(number - 504) / 512; }

template <workload Workload, ig::model Small = Workload> void check_losses() {
    support::trainer<Small, typename Workload::loss, ig::adam, small, support::tested_backend> trainer;
    const auto& ports = support::ports_of(trainer);
    for (ig::isize stream = 2; const ig::parameter_info& each : trainer.parameters()) {
        if (each.kind != ig::parameter_kind::weight) continue;
        const double divisor = std::sqrt(static_cast<double>(each.shape.size(1)));
        trainer.set_parameter(each.name, scattered(stream++, each.shape, [&](ig::isize number) {
                                  return each.shape.rank > 1 ? as_real(number) / divisor : (as_real(number) + 1) / 2;
                              }));
    }
    const auto data = [&](ig::isize stream, const auto& port) {
        return scattered(stream, port.shape, [&](ig::isize number) {
            return port.element == ig::dtype::real ? as_real(number)
                                                   : static_cast<double>(number % ports.output_info(0).shape[-1]);
        });
    };
    const numbers inputs = data(0, ports.input_info(0)), targets = data(1, ports.target_info(0));
    const numbers expected = support::fixture("workloads")[std::string(Workload::name)];
    REQUIRE(expected.size() == 10);
    for (const double loss : expected)
        support::check_close(Workload::name, {trainer.train(inputs, targets)}, {loss}, 1e-4);
}

using small_resnet18 = resnet18_of<32, 8, 2, 1>;

TEST_CASE("each benchmark model follows PyTorch's loss for ten steps") {
    check_losses<mlp_tiny>();
    check_losses<mlp>();
    check_losses<autoencoder, autoencoder_of<20, 12, 3, 12>>();
    check_losses<cnn>();
    check_losses<resnet8, resnet8_of<8, 8, 2>>();
    check_losses<dscnn, dscnn_of<9, 12, 2>>();
    check_losses<mobilenetv2, mobilenetv2_of<16, 8, 16, bottlenecks{1, 8, 1, 1}, bottlenecks{2, 4, 1, 2}>>();
    check_losses<resnet18, small_resnet18>();
    check_losses<transformer, transformer_of<11, 6, 16, 2>>();
}

TEST_CASE("ResNet-18's parameters have torchvision's names") {
    const support::trainer<small_resnet18, ig::cross_entropy, ig::adam, small, support::tested_backend> trainer;
    const auto parameters = trainer.parameters();
    for (const std::string_view name :
         {"conv1.weight", "bn1.running_mean", "layer1.0.conv2.weight", "layer2.0.bn1.bias",
          "layer2.0.downsample.0.weight", "layer2.0.downsample.1.running_var", "fc.bias"}) {
        INFO(name);
        CHECK(std::ranges::count(parameters, name, &ig::parameter_info::name) == 1);
    }
}

} // namespace pytorch_workloads_test
