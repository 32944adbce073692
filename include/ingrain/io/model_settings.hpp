/// What is asked of a model file, and what it tells about itself.
#pragma once

#include <ingrain/ir/program.hpp>
#include <ingrain/ops/losses.hpp>
#include <ingrain/ops/output_content.hpp>

#include <optional>
#include <string>
#include <vector>

namespace ingrain {

/// All extents of an input, the batch included, or the one extent of a dimension that the file names.
struct input_shape {
    std::string name; ///< If empty, it is for the input in the same position.
    std::vector<std::int64_t> extents;
};

/// Low-rank adaptation of a model's dense layers. Giving any member turns it on.
struct lora_settings {
    std::optional<int> rank{};     ///< 8, if not given.
    std::optional<double> alpha{}; ///< 16, if not given. An adapter's product is scaled by alpha / rank.
    std::string targets{};         ///< Layers, with commas between them. If empty, all dense layers but a new head.

    static constexpr int default_rank = 8;
    static constexpr double default_alpha = 16;

    explicit operator bool() const { return rank || alpha || !targets.empty(); }
};

/// How a new head makes one vector of a backbone's tokens.
enum class token_pooling : std::uint8_t {
    automatic,  ///< As sentence-transformers' 1_Pooling/config.json says, and otherwise the mean.
    mean,       ///< Of the tokens that the attention mask keeps.
    first_token ///< Such as BERT's [CLS].
};

/// What import_options::classes does to a model.
enum class head_change : std::uint8_t {
    automatic, ///< Replaces the last layer of a classifier, and adds to a backbone.
    replace,   ///< The last dense layer, or a last 1x1 convolution, gets fresh outputs.
    add        ///< Pooling and a dense layer go after the features, and `logits` becomes the only output.
};

struct import_options {
    std::vector<input_shape> shapes{};
    int classes = 0;     ///< If positive, the model gets a fresh head with this many outputs.
    int train_last = -1; ///< Unless negative, only this many of the last layers that have weights train.
    /// Unless negative, only this many of the file's last operators train, those without weights included.
    int train_last_operators = -1;
    std::optional<std::vector<int>> train_operators{}; ///< If given, only the operators in these positions train.
    bool update_statistics = false;                    ///< Whether batch norms train on the statistics of each batch.
    bool logits = false;                               ///< Leaves out a softmax, log-softmax or sigmoid at the end.
    int max_trips = 100;                               ///< Of a loop that no counter bounds.
    /// Patterns as in options.frozen. What matches does not train, whatever else is asked.
    std::string freeze{};
    /// If given, what matches trains, held constants included, and beside it only what `train_last`, the operators or
    /// `classes` name.
    std::string train{};
    /// Of the rules that name parameters and tell weights from constants. Checkpoints of version 1 follow rules 1.
    int rules_version = 2;
    /// `logits` or `probabilities`: what the outputs hold whose graph leaves that open.
    output_kind output_holds = output_kind::unstated;
    /// If given, adapters train, and beside them only what `train`, `train_last`, the operators or `classes` name.
    lora_settings lora{};
    token_pooling pooling = token_pooling::automatic;
    head_change head = head_change::automatic;
};

enum class final_activation : std::uint8_t { none, softmax, log_softmax, sigmoid };

/// An axis of an input, other than the first, whose extent may vary from call to call.
struct dynamic_axis {
    int axis = 0;
    std::string name{}; ///< If the file gives it one.

    friend bool operator==(const dynamic_axis&, const dynamic_axis&) = default;
};

struct model_port {
    std::string name;
    ingrain::shape shape; ///< The first extent of a batched one is ingrain::batch.
    dtype element = dtype::real;
    final_activation activation = final_activation::none; ///< What an output ends in, in the file.
    int class_axis = -1;                                  ///< Of an output.
    /// Whether an output is probabilities, whatever it ends in: over the classes, or each by itself as a sigmoid's.
    bool holds_probabilities = false;
    output_kind content = output_kind::unstated; ///< What a cross-entropy takes a real output for.
    /// Of an input: those that the file leaves open and import_options::shapes does not fix. `shape` has extents of
    /// the importer's choosing for them, and the outputs' shapes follow from those.
    std::vector<dynamic_axis> dynamic_axes{};
    /// Of a port that the file holds as integers: the least and the greatest real that those stand for. For a real
    /// output whose range starts at 0, and so may stand for a ReLU, they are 0 and infinity.
    std::optional<std::pair<float, float>> quantized_range{};

    /// Whether a cross-entropy, over classes or binary, can tell what to take this output for.
    bool is_settled(bool over_classes) const { return detail::is_settled(content, over_classes); }
};

struct model_parameter {
    std::string name;
    ingrain::shape shape; ///< In PyTorch's order.
    parameter_kind kind = parameter_kind::constant;
    bool frozen = false;
    bool held = false;       ///< A constant that looks like a weight, such as a mask or a table. `train` can name it.
    bool fresh = false;      ///< It belongs to the new head that `classes` asks for.
    bool of_adapter = false; ///< It belongs to an adapter that `lora` asks for, and has no place in the file.
    /// A statistic of a quantised file: an end of a range, from which scales are written, or `rounding_switch`.
    bool of_rounding = false;
};

/// The statistic of a quantised model that is 1. While it is 0, nothing that trains is rounded and no range moves.
inline constexpr std::string_view rounding_switch = "quantization.enabled";

/// The settings in a circle+ file.
struct training_settings {
    enum class method : std::uint8_t { sgd, adam };
    enum class objective : std::uint8_t { sparse_cross_entropy, cross_entropy, mse };

    method optimizer = method::sgd;
    float learning_rate = 0;
    float beta1 = 0.9F;
    float beta2 = 0.999F;
    float epsilon = 1e-7F;
    objective loss = objective::sparse_cross_entropy;
    bool from_logits = false;
    bool sum_over_batch = false; ///< Whether the samples' losses are summed rather than averaged.
    int epochs = 0;
    int batch_size = 0;
    std::vector<int> trainable_operators{}; ///< Positions in the file.

    friend bool operator==(const training_settings&, const training_settings&) = default;
};

} // namespace ingrain
