#include "train.hpp"

namespace ingrain::cli {

void add_named_flags(CLI::App& command, named_request& request, bool trains) {
    command.option_defaults()->group("Photos and texts");
    CLI::Option* const pixels =
        command
            .add_option(
                "--pixels", request.pixels,
                "How the model's pixels are scaled, unless it says: unit is 0 to 1, signed -1 to 1, raw 0 to 255")
            ->transform(CLI::IsMember({"imagenet", "unit", "signed", "raw"}, CLI::ignore_case));
    const auto add_channels = [&](const char* flag, std::vector<double>& values, const char* help) {
        return command.add_option(flag, values, help)->delimiter(',')->allow_extra_args(false)->excludes(pixels);
    };
    CLI::Option* const mean = add_channels("--mean", request.mean, "Taken from pixels of 0 to 1: one value, or R,G,B");
    CLI::Option* const deviation = add_channels("--std", request.deviation, "What they are then divided by");
    mean->needs(deviation);
    deviation->needs(mean);
    command.add_option("--crop", request.crop,
                       "The share of the shorter side that the centre crop keeps; by default 1");
    if (trains)
        command.add_flag("--augment", request.augment, "Flips and crops the photos of training at random, by the seed");
    command.add_option("--tokenizer", request.tokenizer,
                       "The tokenizer.json that turns a column of texts into the model's inputs");
}

} // namespace ingrain::cli
