/// Inputs from a table's rows, or from arrays.
#pragma once

#include "../trainer/dynamic_axes.hpp"
#include "inputs.hpp"

#include <ingrain/io/table_model.hpp>

namespace ingrain::cli {

class table_source final : public input_source {
public:
    table_source(record_file table, table_encoding encoding)
        : table_(std::move(table)), encoding_(std::move(encoding)), matched_(encoding_.try_match(table_).value()) {}

    std::size_t size() const override { return table_.size(); }
    std::vector<shape> shapes() const override { return {{batch, static_cast<int>(encoding_.width())}}; }
    void note_in(model_metadata& metadata) const override { metadata.notes[note::table] = encoding_.json(); }

    std::uint64_t check() const override {
        fingerprint all;
        std::vector<float> values;
        for (std::size_t row = 0; row < size(); ++row) {
            check_naming_flags(gather(0, {&row, 1}, values));
            all.add(values);
        }
        return all.value();
    }

    using input_source::gather;
    status gather(std::size_t /*column*/, std::span<const std::size_t> indices,
                  std::vector<float>& values) const override {
        values.resize(indices.size() * encoding_.width());
        return encoding_.encode(table_, matched_, indices, values.data());
    }

private:
    record_file table_;
    table_encoding encoding_;
    std::vector<std::size_t> matched_;
};

/// Numbers that go into the model as they are.
class array_source final : public input_source {
public:
    array_source(const data_request& request, const model_file& model)
        : request_(with_noted_scale(request, model)), ports_(ports_for_data(model.inputs(), request_)),
          files_(request_, ports_) {
        files_.warn_if_clipped();
    }

    std::size_t size() const override { return files_.size(); }
    std::uint64_t check() const override { return files_.check(); }
    std::vector<dtype> elements() const override { return files_.elements(); }
    std::vector<shape> shapes() const override { return shapes_of(ports_); }
    void note_in(model_metadata& metadata) const override { note_scale(metadata, request_.input_scale); }

    status gather(std::size_t column, std::span<const std::size_t> indices, std::vector<float>& values) const override {
        return files_.gather(column, indices, values);
    }
    status gather(std::size_t column, std::span<const std::size_t> indices,
                  std::vector<std::int32_t>& values) const override {
        return files_.gather(column, indices, values);
    }

private:
    data_request request_;
    std::vector<model_port> ports_;
    file_samples files_;
};

} // namespace ingrain::cli
