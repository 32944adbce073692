/// Runs a front end, and turns whatever stops it into a status.
#pragma once

#include <ingrain/io/bytes/stored_file.hpp>
#include <ingrain/io/models/import/finish.hpp>
#include <ingrain/io/models/import/head_choice.hpp>
#include <ingrain/io/models/import/output_contents.hpp>
#include <ingrain/io/models/import/variants.hpp>
#include <ingrain/ops/output_range.hpp>

namespace ingrain::detail::importing {

using front_end = std::function<void(importer&)>;

/// `results` are the outputs in a graph.
inline void note_probabilities(description& model, const std::vector<tensor>& results) {
    for (std::size_t index = 0; index < results.size(); ++index) {
        model_port& port = model.outputs[index];
        if (port.element != dtype::real) continue;
        const value_range range = range_of(results[index]);
        port.holds_probabilities = range.probabilities();
        if (range.distributions != 0) port.class_axis = class_axis(results[index], range);
    }
}

/// Probabilities are scores, however they are computed. Until the model has its new head, the options have their say.
inline void settle_ending(importer& in) {
    model_ending& ending = in.model.ending;
    for (const std::size_t index : ending.outputs) ending.classifies |= in.model.outputs[index].holds_probabilities;
    if (in.plan.has_new_head())
        ending.classifies = true;
    else if (in.options.classes == 0)
        ending.classifies = !ending.outputs.empty() && !needs_added_head(in.model, in.options);
}

inline void require_statistics(const importer& in) {
    std::vector<const parameter*> all = in.model.used_parameters();
    std::erase_if(all, [](auto* each) { return each->kind != parameter_kind::statistic || !each->made_by_layer; });
    require(!all.empty(), "it has no batch norm whose statistics could be updated, since exporters usually fold those "
                          "into the layers before them; leave out --update-statistics, or export it without folding");
    require(!std::ranges::all_of(all, &parameter::frozen),
            "none of its batch norms trains, so no statistics would be updated; leave out --update-statistics");
}

/// False if the model lacks something.
inline bool read_into(importer& in, const front_end& read, bool ties = true) {
    try {
        read(in);
    } catch (const shortfall& problem) {
        in.lacks(problem.cause);
    }
    if (!in.model.lacking.empty()) return false;
    require(!in.model.outputs.empty(), "it has no outputs");
    finisher(in).run(ties);
    if (!in.model.lacking.empty()) return false;
    if (in.options.update_statistics && in.options.rules_version > 1) require_statistics(in);
    program tables;
    graph g(tables);
    const std::vector<tensor> results = in.model.build(g);
    require(!tables.failed(), tables.error);
    settle_contents(in, results);
    note_probabilities(in.model, results);
    settle_ending(in);
    in.model.integers = dims();
    if (in.model.varying_input() == nullptr)
        in.model.read_again = nullptr;
    else
        allow_variants(in, tables);
    return true;
}

/// With the head that the plan has. The file's names for its old classes no longer hold.
inline description read_again_with_head(importer& in, const front_end& read) {
    read_into(in, read);
    in.model.metadata.classes.clear();
    return std::move(in.model);
}

/// For a fresh head the file is read twice: once to find where it goes, and once with it in its place, so that every
/// shape after it follows.
inline description read_with_head(importer& first, const import_options& options, const std::string& path,
                                  const front_end& read) {
    if (!read_into(first, read, options.classes == 0) || options.classes == 0) return std::move(first.model);
    const description& old = first.model;
    const auto with_added = [&](added_head head) {
        importer in(options, {.attempt = first.plan.attempt, .added = std::move(head)});
        return read_again_with_head(in, read);
    };
    if (needs_added_head(old, options)) return with_added(head_for_backbone(old, options, path));
    require(options.pooling == token_pooling::automatic,
            "--pooling would do nothing, since its last layer is replaced; leave it out, or give --head add");
    importer second(options, {first.plan.attempt, find_head(first)});
    try {
        return read_again_with_head(second, read);
    } catch (refusal& problem) {
        // Once it has layers, the cause lies in the choice of what trains.
        if (!second.model.layers.empty()) throw;
        if (old.ending.convolution && old.ending.classifies && old.outputs.size() == 1 &&
            old.outputs[0].shape.rank == 2)
            return with_added(head_for_convolution(old, second.plan.head.inputs, options.classes));
        problem.cause.insert(0, "what follows its last dense layer does not suit the new classes: ");
        throw;
    }
}

/// A file with dynamic axes is read at one stand-in extent after another until one suits it. If none does, what
/// stopped the first is reported, and what the file lacks before all else.
inline description read_at_own_shapes(const import_options& options, const std::string& path, const front_end& read) {
    // Patterns may name a head that the first reading lacks.
    import_options at_first = options;
    if (options.classes > 0) at_first.train = at_first.freeze = "";
    std::optional<description> incomplete;
    std::vector<std::string> causes;
    for (std::size_t attempt = 0; attempt < std::min(std::size(stand_in_extents), most_attempts); ++attempt) {
        importer in(at_first, {attempt});
        try {
            description model = read_with_head(in, options, path, read);
            if (model.lacking.empty() || model.varying_input() == nullptr) return model;
            if (!incomplete) incomplete = std::move(model);
        } catch (const refusal& problem) {
            if (attempt == 0 && in.model.varying_input() == nullptr) throw;
            causes.push_back(problem.cause);
        }
    }
    if (incomplete) return std::move(*incomplete);
    const bool whatever_extents = std::ranges::count(causes, causes.front()) == std::ssize(causes);
    refuse(whatever_extents ? ""
                            : "no usual extent suits its dynamic dimensions, so fix them with --shape or "
                              "import_options::shapes; with the first that was tried, ",
           causes.front());
}

inline result<description> described(const std::string& path, const import_options& options, const front_end& read) {
    try {
        require(options.classes >= 0 && options.max_trips > 0, "classes and max_trips must be positive");
        require(options.rules_version == 1 || options.rules_version == 2, "rules_version must be 1 or 2");
        const double alpha = options.lora.alpha.value_or(1);
        require(options.lora.rank.value_or(1) > 0 && alpha > 0 && std::isfinite(alpha),
                "the rank and the alpha of LoRA must be positive and finite");
        return read_at_own_shapes(options, path, read);
    } catch (const refusal& problem) {
        return file_complaint(path, problem.cause);
    } catch (const std::bad_alloc&) {
        return status(failure::out_of_resources,
                      file_complaint(path, "there is too little memory to read it").message());
    }
}

} // namespace ingrain::detail::importing
