/// What a front end reads a file into. It speaks in the file's own shapes and axes, at the batch that the file fixes or
/// else at one that stands in for any.
#pragma once

#include <ingrain/io/models/import/added_head.hpp>
#include <ingrain/io/models/import/place_marks.hpp>
#include <ingrain/io/models/import/value.hpp>

#include <set>

namespace ingrain::detail::importing {

/// The stored tensors of a dense layer, and the axis of each along which its outputs lie.
struct head_tensors {
    std::map<int, int> axes;
    std::int64_t inputs = 0;
    std::map<int, float> fills{}; ///< Those among them that belong to a norm after it, and start as one number.
};

/// A dense layer or a convolution.
struct weighted_call {
    variable weight{};
    variable bias{};
    std::function<variable(variable bias)> again;
};

/// A softmax, log-softmax or sigmoid, which an output keeps last so that a loss can look through it.
struct activation_call {
    final_activation kind = final_activation::none;
    variable input{};
    std::int64_t extent = 0; ///< Of its axis,
    std::int64_t inner = 0;  ///< and of those after it.
};

/// Where a file puts a computed tensor on one of description::grids.
struct rounding_mark {
    variable input{};
    int grid = 0;
    bool ties_away = false; ///< From the integer 0, as in LiteRT's pools, where ties are common. Otherwise to even.
};

/// Extents for the dynamic axes of a file that is read without any, in order of preference. The first is large enough
/// for a backbone's strides and within most tables of positions; the others suit files that take only one after all.
inline constexpr std::int64_t stand_in_extents[] = {64, 32, 16, 128, 224, 256, 96, 28, 8, 4, 2, 1};

/// What sets one reading of a file apart from another.
struct reading_plan {
    std::size_t attempt = 0; ///< In stand_in_extents.
    head_tensors head{};     ///< What a fresh head replaces.
    /// For a variant: the model at its own shapes, and the shapes of the inputs now.
    const description* own = nullptr;
    std::span<const shape> inputs{};
    std::optional<added_head> added{}; ///< For a backbone.

    bool has_new_head() const { return added || !head.axes.empty(); }
};

class importer {
public:
    static constexpr int computed_here = -2, unclaimed = -1;

    explicit importer(import_options chosen, reading_plan planned = {})
        : options(std::move(chosen)), plan(std::move(planned)) {
        if (plan.own == nullptr) return;
        model.stored = plan.own->stored;
        model.reals = plan.own->reals;
    }
    importer(const importer&) = delete;
    importer& operator=(const importer&) = delete;

    /// Forgets all that has been read. A dynamic first axis will have this extent.
    void restart(std::int64_t extent) {
        *this = importer(options, plan);
        batch = extent;
    }

    bool could_hold_batch(std::int64_t extent) const { return extent > 0 && extent % batch == 0; }

    /// A real tensor in the file, which may train and which write-back then replaces.
    value stored(std::string_view label, dims extents, real_block numbers, int place) {
        require(std::cmp_equal(numbers.count, count_of(extents)), "tensor ", in_quotes(label), " is ", extents,
                " but has ", numbers.count, " values");
        allowance_ += 16 * count_of(extents);
        const auto fresh = plan.head.axes.find(static_cast<int>(model.stored.size()));
        if (fresh != plan.head.axes.end()) {
            extents[at(fresh->second)] = options.classes;
            std::vector<float> drawn =
                fresh_values(count_of(extents), plan.head.inputs, random_stream(model.stored.size()));
            allowance_ += 16 * std::ssize(drawn);
            if (plan.head.fills.contains(fresh->first)) std::ranges::fill(drawn, plan.head.fills[fresh->first]);
            numbers = real_block::of(std::move(drawn));
        }
        model.stored.push_back({std::string(label), extents, place, model.reals.size(), fresh != plan.head.axes.end()});
        value made = add_reals(std::move(extents), std::move(numbers));
        claims.set(*made.origins, unclaimed);
        return made;
    }

    /// One of model.stored that a variant starts with.
    value stored_before(std::size_t index) {
        const stored_tensor& whole = model.stored[index];
        allowance_ += 15 * count_of(whole.shape);
        claims.set(whole.origins(), unclaimed);
        return {this, whole.shape, dtype::real, std::make_shared<places>(whole.origins())};
    }

    value integers(dims extents, const dims& numbers, dtype element = dtype::integer) {
        allowance_ += std::ssize(numbers);
        value made = consecutive(std::move(extents), element, model.integers.size(), numbers.size());
        model.integers.insert(model.integers.end(), numbers.begin(), numbers.end());
        return made;
    }

    /// Constants that never train. Reals are rounded to floats, and others are cut towards zero.
    value reals(dims extents, const std::vector<double>& numbers, dtype element = dtype::real) {
        if (element == dtype::real)
            return add_reals(std::move(extents), real_block::of(std::vector<float>(numbers.begin(), numbers.end())));
        dims whole;
        for (const double number : numbers) whole.push_back(element == dtype::boolean ? number != 0 : cut(number));
        allowance_ -= std::ssize(whole);
        return integers(std::move(extents), whole, element);
    }
    value scalar(double number, dtype element = dtype::real) { return reals({}, {number}, element); }

    /// One operator of the file. `rule` is not asked if an input is unknown, and then neither are the results known.
    values operation(std::string_view type, std::string_view label, const values& inputs, std::size_t results,
                     const std::function<values()>& rule) {
        require(++operations_ <= most_operations, "it has over ", most_operations, " operators");
        const auto title = [&] { return printable(type) + (label.empty() ? "" : " " + in_quotes(label)); };
        if (depth == 0) current = model.operators++;
        if (depth == 0 && plan.own != nullptr) titles.push_back(title());
        if (std::ranges::any_of(inputs, [](const value& x) { return x && !x.is_known(); })) return unknown(results);
        try {
            const int before = batch_extents_read;
            values made = rule();
            require(made.size() >= results, "it has ", results, " outputs; expected ", made.size());
            if (batch_extents_read != before || std::ranges::any_of(inputs, &value::sized_by_batch))
                for (value& y : made) y.sized_by_batch = !y.batched && could_hold_batch(count_of(y.shape));
            return made;
        } catch (const shortfall& problem) {
            lacks(printable(type) + " (" + problem.cause + ")");
            return unknown(results);
        } catch (const refusal& problem) {
            if (problem.located) throw;
            throw refusal{title() + ": " + problem.cause, true};
        }
    }

    /// `what` is an operator's type, or a cause.
    void lacks(std::string_view what) { ++model.lacking[printable(what, 2 * most_name_bytes)]; }
    values unknown(std::size_t count) { return values(count, {this, {}}); }

    /// Folding may make a few times as many elements as the file holds, so a small file cannot take long.
    void spend(std::int64_t elements) {
        require((allowance_ -= elements) >= 0, "its constants grow far beyond the size of the file");
    }

    variable add_variable(const variable_record& record) {
        model.records.push_back(record);
        return static_cast<variable>(model.records.size() - 1);
    }

    /// The types of a call's results, from the builder itself.
    std::vector<tensor_type> infer(call made) const {
        program tables;
        graph g(tables);
        bindings known{g, model.records};
        for (const variable input : made.inputs)
            known.tensors[input] = {g, tables.add_tensor({model[input].type.shape, model[input].type.element})};
        made.label = "layer";
        std::vector<tensor_type> types;
        for (const tensor result : made.apply(known, made)) types.push_back(result.type());
        require(!tables.failed(), tables.error);
        return types;
    }

    /// Adds a call with one result.
    variable emit_anew(call made) {
        const variable result = add_variable({infer(made).front(), {}, -1, follows_learning(made.inputs)});
        made.results = {result};
        add_call(std::move(made));
        return result;
    }

    /// The same, unless the same call has been made where its result can be seen.
    variable emit(call made) {
        variable& result = scope.made[{made.code, made.inputs}];
        if (result == variable::absent) result = emit_anew(std::move(made));
        return result;
    }

    void add_call(call made) {
        require(++calls_ <= 4 * most_operations, "it takes over ", 4 * most_operations, " calls to build");
        scope.calls.push_back(std::move(made));
    }

    bool follows_learning(const variables& inputs) const {
        return std::ranges::any_of(inputs, [this](variable input) { return model[input].learnt; });
    }

    static std::int64_t cut(double number) {
        return std::isnan(number) ? 0 : static_cast<std::int64_t>(std::clamp(number, -0x1p62, 0x1p62));
    }

    void mix_samples() {
        model.mixes_samples = true;
        ++mixings;
    }

    /// The body that calls go to.
    struct open_body {
        std::vector<call> calls;
        std::map<std::pair<std::string, variables>, variable> made;
    };

    import_options options;
    reading_plan plan;
    description model;
    std::int64_t batch = 1;
    bool dynamic_batch = false; ///< Whether `batch` stands in for any.
    batch_numbers by_batch;
    int batch_extents_read = 0;           ///< How often value::extents has handed out one that counts samples.
    std::set<std::int64_t> fixed_extents; ///< The others that it has handed out, as parts of shapes or as bounds.
    bool repeats_work = false; ///< Whether the file computes something that is no sample's once for each of them.
    int mixings = 0;           ///< How many calls join samples or count them.
    /// In a branch or a trip that is computed for all samples but is only some's: whether it is this sample's.
    value taken;
    open_body scope;
    int depth = 0;                   ///< Of the branches and loops around the scope.
    int current = 0;                 ///< The operator of the main graph that is being read.
    std::vector<std::string> titles; ///< Of the main graph's operators, in a variant.

    place_marks claims{computed_here}; ///< For each real: the parameter that holds it, `unclaimed` or `computed_here`.
    place_marks pinned; ///< For each real: whether something relies on its value, so that it must not train.
    place_marks folded; ///< Likewise: whether its value has gone into another constant or into a call.
    std::multimap<std::uint32_t, variable> constants; ///< By the origin of their first element.

    /// By result: the call of a layer that makes its own parameters, which stands in where nothing shares them.
    std::map<variable, call> layer_calls;
    std::map<variable, weighted_call> weighted_calls;
    std::map<variable, activation_call> activation_calls;
    std::map<variable, rounding_mark> roundings;

private:
    importer& operator=(importer&&) = default;

    value consecutive(dims extents, dtype element, std::size_t first, std::size_t count) {
        require(std::cmp_equal(count, count_of(extents)), "a constant is ", extents, " but has ", count, " values");
        require(first + count <= at(most_file_bytes), "its constants have over ", most_file_bytes, " elements");
        spend(static_cast<std::int64_t>(count));
        return {this, std::move(extents), element, std::make_shared<places>(places::consecutive(first, count))};
    }

    value add_reals(dims extents, real_block numbers) {
        value made = consecutive(std::move(extents), dtype::real, model.reals.size(), numbers.count);
        model.reals.add(std::move(numbers));
        return made;
    }

    std::int64_t allowance_ = folding_allowance;
    int operations_ = 0;
    int calls_ = 0;
};

inline bool value::counts_samples() const { return is_constant() && in().by_batch.has_any(element, *origins); }

inline bool value::follows_batch(std::int64_t along) const {
    return sized_by_batch && in().could_hold_batch(extent(along));
}

inline std::vector<double> value::numbers_at(double other_batches::* which) const {
    importer& from = in();
    if (!is_constant()) unsupported("an operand that must be constant is computed from the inputs");
    from.spend(size());
    std::vector<double> all;
    all.reserve(origins->size());
    if (element == dtype::real) {
        from.pinned.set(*origins);
        from.folded.set(*origins);
        const std::vector<float> own = from.model.reals.read(*origins);
        all.assign(own.begin(), own.end());
    } else {
        origins->for_each_line([&](std::int64_t first, std::int64_t count, std::int64_t stride) {
            for (; count > 0; --count, first += stride)
                all.push_back(static_cast<double>(from.model.integers[at(first)]));
        });
    }
    if (which == nullptr || !counts_samples()) return all;
    for (std::size_t index = 0; index < all.size(); ++index)
        if (const other_batches* const others = from.by_batch.find(element, (*origins)[index]))
            all[index] = others->*which;
    return all;
}

inline std::vector<double> value::numbers() const {
    if (counts_samples()) refuse_batch_size();
    return numbers_at();
}

inline dims value::extents() const {
    if (counts_samples()) ++in().batch_extents_read;
    dims all;
    for (const double number : numbers_at()) all.push_back(importer::cut(number));
    for (std::size_t index = 0; index < all.size() && size() <= max_rank; ++index)
        if (in().by_batch.find(element, (*origins)[index]) == nullptr) in().fixed_extents.insert(all[index]);
    return all;
}

inline dims value::integers() const {
    if (counts_samples()) refuse_batch_size();
    return extents();
}

} // namespace ingrain::detail::importing
