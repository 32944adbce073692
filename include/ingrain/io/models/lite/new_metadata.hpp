/// What a file's metadata and its archive become when the model's metadata has changed, or its head.
#pragma once

#include <ingrain/io/models/lite/editor.hpp>
#include <ingrain/io/models/lite/metadata.hpp>

namespace ingrain::detail::lite {

class new_metadata {
public:
    /// Refuses what the file could not hold.
    new_metadata(const source_file& file, const description& model) : model_(model), old_(file, model) {
        require_sound(now_);
        for (const auto& [key, content] : was_.notes)
            if (!now_.notes.contains(key)) entries[std::string(note_prefix) + key] = std::nullopt;
        for (const auto& [key, content] : now_.notes)
            if (!was_.notes.contains(key) || was_.notes.at(key) != content)
                entries[std::string(note_prefix) + key] = content;
        if (const bool bgr = now_.bgr.value_or(false); bgr != was_.bgr.value_or(false))
            entries[std::string(bgr_entry)] = bgr ? std::optional<std::string>(bgr_word) : std::nullopt;

        if (old_.has_loose_labels && (has_fresh_head_ || now_.classes != was_.classes)) removed_.insert(labels_file);
        const bool stale = has_fresh_head_ && old_.root && (has_added_head_ || old_.labelled_output);
        if (stale || now_.classes != was_.classes || has_new_input_) entries[std::string(metadata_entry)] = rewritten();
        require(!changes_archive() || !old_.files.is_wide(),
                "its labels cannot change, since the archive at its end is in the zip64 form");
    }

    /// The model's entries that change, by name. One without content goes.
    std::map<std::string, std::optional<std::string>, std::less<>> entries;

    bool changes_archive() const { return !labels_name_.empty() || !removed_.empty(); }
    std::size_t archive_start() const { return old_.files.start(); }
    std::string archive_at(std::size_t position) const {
        return old_.files.changed(position, removed_, labels_name_, joined(now_.classes, "\n") + "\n");
    }

private:
    using references = std::vector<editor::reference>;

    /// Readers need an entry for each input and output.
    std::string rewritten() {
        std::vector<table> inputs = old_.graph.items(about::subgraph::inputs),
                           outputs = old_.graph.items(about::subgraph::outputs);
        inputs.resize(model_.inputs.size());
        editor::changes graph;
        if (has_added_head_) {
            for (const table& output : std::exchange(outputs, {}))
                for (const table& each : output.items(about::tensor::files)) forget(each);
            graph[about::subgraph::output_groups] = graph[about::subgraph::output_units] = std::nullopt;
        }
        outputs.resize(model_.outputs.size());
        references new_inputs, new_outputs, graphs;
        for (const table& each : inputs) new_inputs.push_back(input(each, new_inputs.size()));
        for (const table& each : outputs) new_outputs.push_back(output(each, new_outputs.size()));
        graph[about::subgraph::inputs] = out_.tables(new_inputs);
        graph[about::subgraph::outputs] = out_.tables(new_outputs);

        for (const table& each : old_.root.items(about::model::subgraphs)) graphs.push_back(out_.kept(each));
        graphs.resize(std::max<std::size_t>(graphs.size(), 1));
        graphs.front() = out_.changed(old_.graph, about::subgraph::kinds, graph);
        editor::changes root{{about::model::subgraphs, out_.tables(graphs)}};
        if (!old_.root) root[about::model::min_parser_version] = out_.text("1.0.0");
        return std::string(as_text(out_.finish(out_.changed(old_.root, about::model::kinds, root), about::identifier)));
    }

    void forget(const table& file) {
        const std::string_view name = file.text(about::file::name);
        if (--old_.references[name] == 0 && old_.files.has(name)) removed_.insert(name);
    }

    editor::reference port(const table& old, const model_port& own, editor::changes fields) {
        if (old && fields.empty()) return out_.kept(old);
        if (!old) fields[about::tensor::name] = out_.text(own.name);
        if (!old.has(about::tensor::content) && !fields.contains(about::tensor::content))
            fields[about::tensor::content] = content({}, about::content::features, out_.changed({}, "", {}));
        return out_.changed(old, about::tensor::kinds, fields);
    }

    editor::reference content(const table& old, std::uint8_t kind, editor::reference properties) {
        return out_.changed(old, about::content::kinds,
                            {{about::content::kind, kind}, {about::content::properties, properties}});
    }

    references units_but(const table& tensor, std::uint8_t kind) const {
        references kept;
        for (const table& each : tensor.items(about::tensor::units))
            if (!stored_metadata::is_of_kind(each, kind)) kept.push_back(out_.kept(each));
        return kept;
    }

    /// On the scale of 255. Readers want as many means as deviations.
    editor::reference normalization(const pixel_scaling& pixels) {
        const auto list = [&](const std::vector<double>& numbers) {
            dims bits;
            for (std::size_t index = 0; index < std::max(pixels.mean.size(), pixels.deviation.size()); ++index)
                bits.push_back(std::bit_cast<std::int32_t>(static_cast<float>(255 * numbers[index % numbers.size()])));
            return out_.list(bits);
        };
        const editor::reference options = out_.changed({}, "oo",
                                                       {{about::normalization::mean, list(pixels.mean)},
                                                        {about::normalization::deviation, list(pixels.deviation)}});
        return out_.changed({}, "1o",
                            {{about::unit::kind, about::unit::normalization}, {about::unit::options, options}});
    }

    editor::reference input(const table& old, std::size_t index) {
        const model_port& own = model_.inputs[index];
        editor::changes fields;
        if (index != old_.image_input || !has_new_input_) return port(old, own, fields);
        if (now_.pixels != was_.pixels) {
            references units = units_but(old, about::unit::normalization);
            if (now_.pixels) units.push_back(normalization(*now_.pixels));
            fields[about::tensor::units] = out_.tables(units);
        }
        const table image = stored_metadata::image_of(old);
        if (!image || now_.bgr != was_.bgr) {
            const bool grey = own.shape.rank == 4 && own.shape[-1] == 1;
            const bool rgb = now_.bgr ? !*now_.bgr : !was_.bgr && own.shape.rank == 4 && own.shape[-1] == 3;
            const std::uint8_t colors = grey  ? about::image::grayscale
                                        : rgb ? about::image::rgb
                                              : about::image::unknown;
            fields[about::tensor::content] =
                content(old.child(about::tensor::content), about::content::image,
                        out_.changed(image, about::image::kinds, {{about::image::color_space, colors}}));
        }
        return port(old, own, fields);
    }

    /// The output that gets the names: the one that had them, unless the head is new.
    std::size_t labelled_output() const {
        if (!has_fresh_head_ && old_.labelled_output.value_or(most_ports) < model_.outputs.size())
            return *old_.labelled_output;
        for (const std::size_t index : model_.ending.outputs)
            if (model_.outputs[index].element == dtype::real) return index;
        return 0;
    }

    editor::reference labels() {
        for (const std::string& label : now_.classes)
            require(!label.empty() && label.find_first_of("\r\n") == std::string::npos, "the class name ",
                    in_quotes(label), " is empty or has a line break, and this format keeps one name on each line");
        labels_name_ = labels_file;
        for (int count = 2; old_.files.has(labels_name_) && !removed_.contains(labels_name_); ++count)
            labels_name_ = "labels_" + std::to_string(count) + ".txt";
        return out_.changed(
            {}, "oo1", {{about::file::name, out_.text(labels_name_)}, {about::file::type, about::file::axis_labels}});
    }

    /// Translations of the names, and a calibration of the scores, belong to the old classes too.
    editor::reference output(const table& old, std::size_t index) {
        const bool fresh = has_fresh_head_ && std::ranges::count(model_.ending.outputs, index) > 0;
        const bool renamed = now_.classes != was_.classes || has_fresh_head_, labelled = index == labelled_output();
        editor::changes fields;
        if (!renamed || (!fresh && !labelled && index != old_.labelled_output))
            return port(old, model_.outputs[index], fields);
        references files;
        for (const table& each : old.items(about::tensor::files)) {
            const bool calibrates = each.number<std::uint8_t>(about::file::type) == about::file::score_calibration;
            if (stored_metadata::names_classes(each) || (fresh && calibrates))
                forget(each);
            else
                files.push_back(out_.kept(each));
        }
        if (labelled && !now_.classes.empty()) files.insert(files.begin(), labels());
        fields[about::tensor::files] = out_.tables(files);
        if (fresh && old.has(about::tensor::units))
            fields[about::tensor::units] = out_.tables(units_but(old, about::unit::score_calibration));
        return port(old, model_.outputs[index], fields);
    }

    const description& model_;
    stored_metadata old_;
    const model_metadata &was_ = model_.metadata_in_file, &now_ = model_.metadata;
    const bool has_fresh_head_ = std::ranges::any_of(model_.stored, &stored_tensor::fresh);
    const bool has_added_head_ = has_fresh_head_ && std::ranges::none_of(model_.stored, &stored_tensor::resized);
    const bool has_new_input_ = now_.pixels != was_.pixels || now_.bgr != was_.bgr;
    editor out_{old_.root ? byte_span(old_.bytes) : byte_span{}, 0};
    std::set<std::string_view> removed_;
    std::string labels_name_;
};

} // namespace ingrain::detail::lite
