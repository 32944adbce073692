/// An imported model: calls of the public builders, and where each parameter's values lie in the file. The header, the
/// graph at run time, loading and write-back all come from this.
#pragma once

#include <ingrain/io/model_metadata.hpp>
#include <ingrain/io/model_settings.hpp>
#include <ingrain/io/models/import/grid.hpp>
#include <ingrain/io/models/import/provenance.hpp>
#include <ingrain/io/models/import/real_store.hpp>
#include <ingrain/io/models/import/source_files.hpp>
#include <ingrain/ir/graph.hpp>

#include <functional>
#include <map>
#include <span>

namespace ingrain::detail::importing {

/// A tensor of the imported model, by its place in description::records. The default one is an absent operand.
enum class variable : int { absent };

using variables = std::vector<variable>;

struct variable_record {
    tensor_type type;                ///< At a batch of 1.
    std::optional<double> literal{}; ///< No call makes a literal.
    int parameter = -1;
    bool learnt = false; ///< It comes after a weight or a reduction, so it is no longer an input being prepared.
};

struct call;

/// The model itself, a branch, or a part of a loop.
struct body {
    variables arguments;
    std::vector<call> calls;
    variables results;
    bool is_condition = false; ///< It returns one tensor rather than a list.
};

/// The tensors of a graph that is being built from a description.
struct bindings {
    graph& g;
    const std::vector<variable_record>& records;
    std::map<variable, tensor> tensors{};

    tensor operator[](variable which) const {
        const variable_record& record = records[at(static_cast<int>(which))];
        if (record.literal) return g.scalar(*record.literal, record.type.element);
        return which == variable::absent ? tensor{} : tensors.at(which);
    }

    /// Of at most eight.
    tensor_list operator[](const variables& several) const {
        tensor_list all;
        for (const variable which : several) all.add((*this)[which]);
        return all;
    }

    void run(const call& each);
    /// Makes the calls of a body, and returns its results.
    std::vector<tensor> run(const body& part, std::span<const tensor> arguments);
};

struct call {
    /// C++, in which $0 is the first input, #0 the same where a plain number will do, %0 a body, and @ the label.
    std::string code;
    /// Does what the code does.
    std::function<tensor_list(bindings&, const call&)> apply;
    variables inputs{};
    variables results{};
    std::vector<body> bodies{};
    std::string label{};
    variables makes{}; ///< The parameters that a layer makes under its label.
    /// If the builder returns a list or a struct: what follows its name to give each result.
    std::vector<std::string> members{};

    /// The builder's name, such as "dense" or "add". Nothing if the call only passes its input on.
    std::string_view function() const {
        constexpr std::pair<char, std::string_view> operators[] = {
            {'+', "add"}, {'-', "sub"}, {'*', "mul"}, {'/', "div"}};
        for (const auto& [sign, word] : operators)
            if (code.starts_with('(') && code.find(sign) != std::string::npos) return word;
        const std::string_view qualified = std::string_view(code).substr(0, code.find('('));
        return code.starts_with('$') ? "" : qualified.substr(qualified.find_last_of(":.") + 1);
    }
};

/// What a call does that only passes its input on.
inline tensor_list pass_on(bindings& known, const call& self) { return known[self.inputs.front()]; }

/// Calls visit(variable) for each use in a call and its bodies.
template <std::invocable<variable> Visit> void for_each_use(const call& each, const Visit& visit) {
    for (const variable input : each.inputs) visit(input);
    for (const variable own : each.makes) visit(own);
    for (const body& part : each.bodies) {
        for (const call& inner : part.calls) for_each_use(inner, visit);
        for (const variable result : part.results) visit(result);
    }
}

inline void bindings::run(const call& each) {
    const tensor_list made = each.apply(*this, each);
    for (int index = 0; const variable result : each.results) tensors[result] = {g, made[index++].id()};
}

inline std::vector<tensor> bindings::run(const body& part, std::span<const tensor> arguments) {
    for (std::size_t index = 0; index < part.arguments.size(); ++index)
        tensors[part.arguments[index]] = arguments[index];
    for (const call& each : part.calls) run(each);
    std::vector<tensor> results;
    for (const variable result : part.results) results.push_back((*this)[result]);
    return results;
}

/// A real that must stay equal to another.
struct repetition {
    std::uint32_t copy = 0;
    std::uint32_t original = 0;
};

/// The same of many.
struct repetitions {
    places copies;
    places originals;
};

struct parameter : model_parameter {
    variable id{};
    places origins;          ///< Of its values, in PyTorch's order.
    int layer = -1;          ///< The first parameter of its layer.
    std::string_view family; ///< What its layer is called where the file's names are of no use.
    std::string suffix;
    std::vector<int> operators; ///< The file's that use it.
    bool made_by_layer = false;
    std::vector<repetitions> copies{}; ///< Other places in the file that must keep its values.
    std::set<std::string> aliases{};   ///< The other names of a tied weight.
    initializer start = init::zeros;   ///< In a graph, until the file's values are loaded.

    /// Whether it would train unless told not to.
    bool needs_freezing() const { return frozen && (made_by_layer || kind != parameter_kind::constant); }
};

/// A real tensor in the file.
struct stored_tensor {
    std::string name;
    dims shape;
    int place = 0;          ///< The front end's.
    std::size_t offset = 0; ///< In description::reals.
    bool resized = false;   ///< It belongs to a fresh head, and has another shape than in the file.
    provenance record{};
    bool fresh = resized; ///< It belongs to a fresh head, which may also be an added one.
    importing::coding coding{};

    places origins() const { return places::consecutive(offset, at(count_of(shape))); }
};

struct layer {
    std::string label;
    std::string_view family;
    std::vector<int> parameters;
};

/// A layer's weight and the parameters that adapt it, by their places in description::parameters.
struct adapter {
    int weight = 0;
    int down = 0;
    int up = 0;
    int scale = 0;
};

/// Why the model cannot be built: for each operator and cause, how often it occurs.
using shortfalls = std::map<std::string, int>;

class importer;

/// What an output holds, where its graph alone does not show that.
struct stated_content {
    std::size_t output = 0;
    output_kind content = output_kind::unstated;
    std::optional<int> axis{};
};

/// An output as the file has it.
struct output_layout {
    dims shape;
    int batch_axis = 0; ///< -1 if it has none.
    int innermost = 0;  ///< The axis along which its variable has neighbours.
    variable source{};
};

/// The last dense layer, or a 1x1 convolution after that.
struct model_ending {
    std::vector<std::size_t> outputs{}; ///< Those that follow from it. None if there is no such layer.
    bool convolution = false;
    bool classifies = false; ///< Whether it gives scores rather than features.
};

struct description {
    std::string_view format;
    std::vector<variable_record> records{1};
    body main;
    std::vector<model_port> inputs;
    std::vector<model_port> outputs;
    std::vector<output_layout> output_layouts;
    model_ending ending;
    std::vector<stated_content> stated_contents;
    std::vector<parameter> parameters;
    std::vector<layer> layers; ///< In order of use. Only their parameters are part of the model.
    std::vector<adapter> adapters;
    shortfalls lacking;
    int operators = 0;          ///< In the file's main graph.
    bool mixes_samples = false; ///< Whether a sample's outputs depend on the others in its batch.

    std::vector<activation_grid> grids;
    /// By the variable of a weight: the calls that round it as it will be written, with any adapter in it.
    std::map<variable, std::vector<call>> weight_roundings;
    int rounding_switch = -1; ///< In `parameters`, if any range follows the training.

    std::vector<stored_tensor> stored;
    real_store reals; ///< Those in the file and those computed from them.
    dims integers;
    std::vector<repetition> repeated; ///< Of constants that the file writes out for each sample of its batch.

    source_files files;
    std::optional<training_settings> training;
    model_metadata metadata, metadata_in_file;
    /// Refuses if the file could not take its present values, or new ones for the tensors in `training`.
    std::function<void(const description&, const std::set<const stored_tensor*>& training)> require_writable;
    /// Writes the file again with the present values of its stored tensors.
    std::function<status(const description&, const std::string& path)> write;
    /// Reads the same file into an importer that starts from this model's stored tensors.
    std::function<void(importer&)> read_again;
    /// Builds the model for other extents of its dynamic axes, if it has any.
    std::function<void(graph&, std::span<const shape>)> build_variant;

    const variable_record& operator[](variable which) const { return records[at(static_cast<int>(which))]; }

    /// Null unless the variable is one.
    const parameter* parameter_of(variable which) const {
        return (*this)[which].parameter < 0 ? nullptr : &parameters[at((*this)[which].parameter)];
    }

    std::vector<const parameter*> used_parameters() const {
        std::vector<const parameter*> all;
        for (const layer& each : layers)
            for (const int index : each.parameters) all.push_back(&parameters[at(index)]);
        return all;
    }

    /// Declares the inputs, makes the calls and declares the outputs, which it returns.
    std::vector<tensor> build(graph& g) const {
        std::vector<tensor> results = bindings{g, records}.run(main, declare_inputs(g));
        freeze(g);
        declare_outputs(g, results);
        return results;
    }

    std::vector<tensor> declare_inputs(graph& g) const {
        std::vector<tensor> given;
        for (const model_port& port : inputs) given.push_back(g.input(port.name, port.shape, port.element));
        return given;
    }

    void freeze(graph& g) const {
        for (const parameter* each : used_parameters())
            if (each->needs_freezing()) g.freeze(g.find_parameter(each->name));
    }

    void declare_outputs(graph& g, std::span<const tensor> results) const {
        for (std::size_t index = 0; index < outputs.size(); ++index) g.output(outputs[index].name, results[index]);
    }

    /// The first that has a dynamic axis, or null.
    const model_port* varying_input() const {
        const auto found = std::ranges::find_if(inputs, [](const auto& port) { return !port.dynamic_axes.empty(); });
        return found == inputs.end() ? nullptr : &*found;
    }

    std::vector<float> values_of(const stored_tensor& each) const { return reals.read(each.origins()); }

    /// The stored tensor that a real lies in, or null if it was computed.
    const stored_tensor* stored_at(std::uint32_t origin) const {
        const auto after = std::ranges::upper_bound(stored, origin, {}, &stored_tensor::offset);
        return after != stored.begin() && origin - after[-1].offset < at(count_of(after[-1].shape)) ? &after[-1]
                                                                                                    : nullptr;
    }

    /// Whether the file holds a parameter in another type than float32.
    bool is_narrow(const parameter& own) const {
        const stored_tensor* const whole = stored_at(own.origins.front());
        return whole != nullptr && whole->coding.sort != coding::kind::float32;
    }

    bool is_float16(const parameter& own) const {
        return is_narrow(own) && stored_at(own.origins.front())->coding.sort == coding::kind::float16;
    }

    /// The shape of a quantised weight's ranges, which broadcasts against it. Nothing unless it is one whole tensor of
    /// the file, with any channels of that along one of its axes.
    std::optional<shape> ranges_of(const parameter& own) const {
        const stored_tensor* const whole = stored_at(own.origins.front());
        if (whole == nullptr || whole->coding.sort != coding::kind::weight ||
            own.origins.size() != whole->origins().size() || stored_at(own.origins.back()) != whole)
            return std::nullopt;
        const std::size_t channels = whole->coding.own.scales.size(), run = whole->coding.own.run_in(whole->shape);
        if (channels == 1) return shape{};
        for (int axis = 0; axis < own.shape.rank; ++axis) {
            bool along = at(own.shape[axis]) == channels;
            for (std::size_t index = 0; along && index < channels; ++index)
                along = own.origins[index * at(own.shape.size(axis + 1))] == whole->offset + index * run;
            if (!along) continue;
            shape ranges{own.shape[axis]};
            while (ranges.rank < own.shape.rank - axis) ranges.append(1);
            return ranges;
        }
        return std::nullopt;
    }

    const provenance& provenance_at(std::uint32_t origin) const {
        static const provenance none;
        const stored_tensor* const whole = stored_at(origin);
        return whole == nullptr ? none : whole->record;
    }

    /// PyTorch's name for what a real is part of, or nothing.
    std::string name_at(std::uint32_t origin) const {
        const stored_tensor* const whole = stored_at(origin);
        if (whole == nullptr || whole->record.names.empty()) return {};
        return whole->record.names[(origin - whole->offset) * whole->record.names.size() / at(count_of(whole->shape))];
    }
};

} // namespace ingrain::detail::importing
