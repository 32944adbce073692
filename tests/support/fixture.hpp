/// Reads the safetensors files that tests/fixtures has PyTorch write.
#pragma once

#include "support/compare.hpp"

#include <map>
#include <string>

namespace support {

class fixture {
public:
    struct tensor {
        std::vector<std::size_t> shape;
        numbers values;
    };

    /// A file in tests/fixtures/data, without its extension.
    explicit fixture(const std::string& name);

    /// The tensors whose keys start with "prefix/", under the rest of their keys.
    fixture under(const std::string& prefix) const;

    bool has(const std::string& key) const { return tensors_.contains(key); }
    const numbers& operator[](const std::string& key) const { return at(key).values; }
    std::size_t size() const { return tensors_.size(); }

    /// Holds values to 1e-4 of the largest that PyTorch has there, so to exact zeros where it has nothing else.
    void check(const std::string& key, const numbers& actual) const;

    /// The same for an xtensor container, whose shape must agree too.
    template <class Container> void check_tensor(const std::string& key, const Container& actual) const {
        check_shape(key, {actual.shape().begin(), actual.shape().end()});
        check(key, flat(actual));
    }

private:
    fixture() = default;

    const tensor& at(const std::string& key) const;
    void check_shape(const std::string& key, const std::vector<std::size_t>& shape) const;

    std::string name_;
    std::map<std::string, tensor> tensors_;
};

} // namespace support
