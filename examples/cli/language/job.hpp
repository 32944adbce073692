/// A request to train a language model, completed from its checkpoint and the defaults that suit LoRA.
#pragma once

#include "../trainer/course.hpp"
#include "../trainer/job.hpp"
#include "../trainer/safeguards.hpp"
#include "data.hpp"
#include "weight_flags.hpp"

#include <ingrain/language.hpp>

namespace ingrain::cli {

struct language_job {
    explicit language_job(train_request asked)
        : request(std::move(asked)), earlier(resumed(request)),
          model(language_model::read(request.model, weight_options_of(request.language.weights))),
          start(first_adapter()), optimizer(chosen_optimizer()) {
        if (request.data.inputs.size() != 1) refuse("give one --input: a JSONL or a text file");
        if (!request.loss.empty() && request.loss != "cross-entropy")
            refuse("--loss: a language model's is cross-entropy");
        if (request.language.merge && request.target.empty()) refuse("--merge needs --export, to name the new model");
        if (earlier && !earlier->notes.models.empty() && !earlier->notes.models.contains(model.weights_fingerprint()))
            refuse(request.checkpoint, ": it is a checkpoint of another model than ", request.model,
                   "; to start a new run, name another checkpoint");
        if (request.schedule.empty()) request.schedule = "cosine";
        if (!request.max_gradient_norm) request.max_gradient_norm = lora_trainer_settings{}.max_gradient_norm;
        check_writes();
    }

    train_request request;
    std::optional<earlier_run> earlier;
    language_model model;
    adapter start;
    optimizer_record optimizer;

private:
    /// A checkpoint's weights take the place of those of --adapter, so that must be the one that its run began with.
    /// If that folder is gone, it may have been moved.
    static std::optional<earlier_run> resumed(train_request& asked) {
        std::string& folder = asked.language.adapter;
        const std::string given = std::exchange(folder, {});
        std::string& precision = asked.language.weights.precision;
        const std::string wanted = std::exchange(precision, {});
        std::optional<earlier_run> found = take_up_checkpoint(asked);
        if (found && !found->notes.models.empty() && !wanted.empty() && wanted != precision)
            refuse(asked.checkpoint, ": its run has ", precision.empty() ? "no --weights" : "--weights " + precision,
                   ", which cannot change; leave the flag out to go on with it, or name another checkpoint");
        if (!wanted.empty()) precision = wanted;
        if (given.empty()) return found;
        std::error_code unread;
        if (found && !found->notes.models.empty() && (folder.empty() || std::filesystem::exists(folder, unread)) &&
            !std::filesystem::equivalent(folder, given, unread))
            refuse(asked.checkpoint, ": its run did not begin with --adapter ", given,
                   "; leave that out to go on with it, or name another checkpoint");
        folder = given;
        return found;
    }

    adapter first_adapter() const {
        const lora_settings& given = request.import.lora;
        if (!request.language.adapter.empty()) {
            if (given) refuse("--adapter brings its own rank, alpha and targets; leave out the --lora flags");
            return adapter::read(request.language.adapter, model);
        }
        const adapter_options usual;
        return adapter(model, {given.rank.value_or(usual.rank), given.alpha.value_or(usual.alpha), given.targets,
                               request.seed.value_or(0)});
    }

    optimizer_record chosen_optimizer() const {
        const optimizer_record usual = optimizer_record::of(lora_trainer_settings{}.optimizer);
        optimizer_record named =
            request.optimizer.empty() ? usual : named_optimizer(request.optimizer, request.momentum > 0);
        named.settings["learning_rate"] = usual.settings.at("learning_rate");
        return completed_optimizer(std::move(named), request, earlier);
    }

    /// A file may lie in the export's folder, which is then made now. It may not stand in that folder's way.
    void prepare_beside_export(const std::string& file) const {
        const std::filesystem::path place = followed(file),
                                    folder =
                                        followed(is_gguf(request.target) ? request.target : request.target + "/file")
                                            .parent_path();
        if (*folder.lexically_relative(place).begin() != "..")
            refuse(file, ": --export ", request.target, " needs a folder there");
        if (place.parent_path() == folder) std::filesystem::create_directories(folder);
    }

    void check_writes() const {
        std::vector<std::string> read = request.data.inputs, exported;
        if (model.folder().empty())
            std::ranges::copy(model.weight_paths(), std::back_inserter(read));
        else
            for (const std::filesystem::path& each : std::filesystem::directory_iterator(request.model))
                if (each.extension() == ".json" || each.extension() == ".safetensors" || each.extension() == ".jinja")
                    if (!earlier || !same_file(each, request.checkpoint)) read.push_back(each);
        keep_private(file_rights{0666, model.weight_paths()});
        if (!request.target.empty())
            exported = (request.language.merge ? files_merged_in(model, request.target)
                                               : adapter::files_saved_in(request.target))
                           .value();
        check_distinct(exported, read);
        read.insert(read.end(), exported.begin(), exported.end());
        read.push_back(request.target);
        if (!request.language.adapter.empty())
            for (const char* each : {"", "/adapter_config.json", "/adapter_model.safetensors"})
                read.push_back(request.language.adapter + each);
        for (const std::string& each : {request.checkpoint, request.history, request.curve})
            if (!each.empty() && !request.target.empty()) prepare_beside_export(each);
        if (!request.checkpoint.empty()) check_outputs({&request.checkpoint, 1}, read);
        read.push_back(request.checkpoint);
        check_reports(request, read);
        if (!request.keeps_weights())
            std::cerr << "ingrain: without --export or --checkpoint, the adapter will not be kept\n";
    }
};

} // namespace ingrain::cli
