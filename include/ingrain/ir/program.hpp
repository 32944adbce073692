/// The tables behind a graph. Every pass takes a program and changes it, at compile time or at run time.
#pragma once

#include <ingrain/ir/initializer.hpp>
#include <ingrain/ir/node.hpp>
#include <ingrain/ir/packing.hpp>

#include <limits>

namespace ingrain {

/// The four regions of memory.
enum class region : std::uint8_t { frozen_weights, trainable_weights, optimizer_state, workspace };

/// The ways into and out of a model.
/// Under `caller_gradients` the targets are the gradients of the outputs. A divisor is what the loss of its name takes
/// a mean over, where that is not the samples.
enum class port_kind : std::uint8_t { input, target, output, loss, input_gradient, divisor };

/// What a cross-entropy takes an output for.
enum class output_kind : std::uint8_t {
    unstated,
    logits,
    probabilities,
    proportions, ///< The probabilities of classes that compete, but for a factor.
    either,      ///< It may be logits or probabilities, so it is refused.
};

/// What the values of an output or a target stand for.
struct port_meaning {
    bool probabilities = false;                    ///< Each is from 0 to 1. A target that is not is refused.
    int class_axis = -1;                           ///< Of an output.
    int ignored = std::numeric_limits<int>::min(); ///< The label that a target's loss passes over.
};

enum class parameter_kind : std::uint8_t {
    weight,    ///< The optimizer changes it, unless it is frozen.
    statistic, ///< Its layer changes it, unless it is frozen.
    constant,
};

namespace detail {

inline constexpr int region_count = 4;

/// Where a tensor lives: in a region, in the code, among the numbers that each call sets, or in the caller's memory.
enum class storage : std::uint8_t {
    frozen_weights,
    trainable_weights,
    optimizer_state,
    workspace,
    literal,
    control,
    outside,
    constants ///< At an index of program::constants, until the run-time executor has given those an address.
};

/// The scalars in storage::control. From `loss_factors` on there is one for each group of losses.
enum class control : std::uint8_t {
    samples,
    keep_gradients,
    gradient_weight,
    gradient_scale,
    tracks_statistics,
    loss_factors
};

struct tensor_record {
    ingrain::shape shape;
    dtype element = dtype::real;
    layout_id layout = layout_id::none;
    detail::storage storage = storage::workspace;
    double literal = 0;
    int parameter = -1;
    int block = 0;
    int base = 0; ///< The tensor whose bytes this one uses: itself, unless it is a view or overwrites another.
    bool needs_gradient = false;
    output_kind content = output_kind::unstated;
    std::uint8_t class_axes = 0; ///< As `holding` states them. Bit 0 is the last axis.
    int copies = 1;              ///< One for each trip, if a loop makes it and the backward pass reads it.
    isize offset = -1;           ///< Bytes into its region, once placed; for a control, which one; or its address.
};

struct parameter_record {
    int name = 0;
    int tensor = 0;
    ingrain::shape shape; ///< In PyTorch's order. The tensor of a packed parameter is flat.
    ingrain::packing packing;
    initializer start; ///< When listed, start.a is an index into program::values.
    parameter_kind kind = parameter_kind::weight;
    bool frozen = false;
    bool settled = false;    ///< Whether another plan has chosen its packing.
    isize state_offset = -1; ///< Within each slot of the optimizer's region.
    int gradient = 0;        ///< A tensor, or 0 if no loss depends on the parameter.

    constexpr bool trains() const { return kind == parameter_kind::weight && !frozen; }
};

struct port {
    port_kind kind = port_kind::input;
    int name = 0;
    int tensor = 0;
    double weight = 1;     ///< Of a loss in the total.
    int group = 0;         ///< Of a loss.
    bool averages = false; ///< Whether a loss is a mean, so that batches count by what it divides by.
    port_meaning meaning{};
};

inline constexpr int max_nested_loops = 4;

/// The nodes of one subgraph. Block 0 is the model itself. The blocks of an If or a While come in the list of nodes
/// just before the node that runs them, once for the forward pass and once for the backward.
struct block {
    int parent = 0;
    int construct = 0; ///< The first block of its If or While.
    int trips = 0;     ///< The most, if it is the body of a loop.
    int loops = 0;     ///< How many loop bodies it is, or is inside.
};

struct name_record {
    ingrain::name spelling; ///< In one piece, since constant evaluation copies a table one item at a time.
    std::uint32_t hash = 0;
    int next = 0; ///< In its hash bucket.
    bool is_layer = false;
    int parameter = -1;
};

/// What a program holds besides tables.
struct program_facts {
    int batch = 1;
    int real_bytes = 4;
    bool training = true;
    bool from_caller = false; ///< Whether the backward pass starts from the caller's gradients, and not from losses.
    layout_id written = layout_id::none; ///< Of the first input that states a layout.
    isize region_bytes[region_count]{};
    isize stored_bytes = 0; ///< Of the weights and constants that lie outside.
    isize slot_bytes = 0;   ///< Of one value for each weight that has a gradient.
    isize least_bytes = 0;  ///< If no plan is within the budget: the least that one takes.
    int loss_groups = 0;    ///< Unless one sum of gradients serves all losses: how many there must be.
    bool threaded = false;
    std::uint32_t random_masks = 0;
    small_list<std::string_view, 16> backends;
    message error; ///< The first mistake found. Passes leave a program that has one alone.
    int name_buckets[128]{};

    constexpr isize element_bytes(dtype element) const {
        return element == dtype::real ? real_bytes : element == dtype::integer ? 4 : 1;
    }
    /// Of one copy.
    constexpr isize bytes_of(const tensor_record& record) const {
        return round_up(record.shape.size() * element_bytes(record.element), memory_alignment);
    }
    constexpr isize memory_bytes() const {
        return region_bytes[0] + region_bytes[1] + region_bytes[2] + region_bytes[3] + stored_bytes;
    }
};

/// Tensor 0 and name 0 stand for "none".
struct program : program_facts {
    list<tensor_record> tensors{1, {}};
    list<node> nodes;
    list<parameter_record> parameters;
    list<port> ports;
    list<block> blocks{1, {}};
    list<const op_descriptor*> kinds;
    list<name_record> names{1, {}};
    list<double> values;
    list<float> constants;    ///< Those that are no parameters. Only a graph that is built at run time has any.
    isize constant_bytes = 0; ///< Their share of stored_bytes, which may take in those of the model's other plans.

    constexpr void count_constants(isize at_least) {
        stored_bytes += greater(at_least - constant_bytes, isize{0});
        constant_bytes = greater(constant_bytes, at_least);
    }

    constexpr bool failed() const { return error.length > 0; }
    template <text_part... Parts> constexpr void fail(const Parts&... parts) {
        if (!failed()) error.append(parts...);
    }

    constexpr std::string_view name(int index) const { return names[index].spelling; }
    /// The index of a name, which is added if it is new.
    constexpr int intern(std::string_view wanted) {
        const std::uint32_t code = hash(wanted);
        int& bucket = name_buckets[code % 128];
        for (int at = bucket; at != 0; at = names[at].next)
            if (names[at].hash == code && name(at) == wanted) return at;
        bucket = names.add({{wanted}, code, bucket});
        return bucket;
    }

    constexpr int add_tensor(tensor_record record) {
        record.base = tensors.size();
        return tensors.add(record);
    }
    constexpr void note_kind(const op_descriptor& op) {
        for (const op_descriptor* known : kinds)
            if (known->id == op.id) return;
        kinds.add(&op);
    }

    /// Whether a block is another, or inside it.
    constexpr bool within(int inner, int outer) const {
        while (inner > outer) inner = blocks[inner].parent;
        return inner == outer;
    }

    /// A number below 2 * blocks.size() for the If or While of a block, in the forward or the backward pass.
    constexpr int construct_index(int inner, stage when) const {
        return 2 * blocks[inner].construct + (when == stage::forward ? 0 : 1);
    }

    /// What a tensor takes up in its region.
    constexpr isize bytes_of(int tensor) const { return tensors[tensor].copies * bytes_of(tensors[tensor]); }
    using program_facts::bytes_of;

    /// "conv2d 'stem'", or "relu after 'stem'".
    constexpr message label(std::string_view kind, int layer, bool named) const {
        if (layer == 0) return {kind};
        return {kind, named ? " '" : " after '", name(layer), "'"};
    }
    constexpr message label(const node& step) const { return label(step.op->name, step.layer, step.named); }
};

/// Calls visit(tensor, access) for all that a node reads or writes, scratch included, looking through views.
template <callable<int, access> Visit>
constexpr void for_each_buffer(const program& p, const node& step, const Visit& visit) {
    for (const operand& use : step.operands)
        if (use.access != access::none) visit(p.tensors[use.tensor].base, use.access);
    if (step.scratch != 0) visit(step.scratch, access::write);
}

constexpr isize count_weights(const auto& parameters) {
    isize total = 0;
    for (const parameter_record& parameter : parameters)
        if (parameter.kind == parameter_kind::weight) total += parameter.shape.size();
    return total;
}

} // namespace detail
} // namespace ingrain
