#include "support/fixture.hpp"

#include <nlohmann/json.hpp>

#include <bit>
#include <cstdint>
#include <fstream>
#include <stdexcept>

namespace support {

static_assert(std::endian::native == std::endian::little);

fixture::fixture(const std::string& name) : name_(name) {
    const std::string path = INGRAIN_FIXTURES "/" + name + ".safetensors";
    std::ifstream file(path, std::ios::binary);
    const auto read = [&](std::uint64_t offset, void* into, std::size_t bytes) {
        file.seekg(static_cast<std::streamoff>(offset));
        if (!file.read(static_cast<char*>(into), static_cast<std::streamsize>(bytes)))
            throw std::runtime_error(path + " is missing or cut off");
    };
    std::uint64_t header_bytes = 0;
    read(0, &header_bytes, sizeof header_bytes);
    std::string text(header_bytes, ' ');
    read(sizeof header_bytes, text.data(), text.size());

    const nlohmann::json header = nlohmann::json::parse(text);
    for (const auto& [key, entry] : header.items()) {
        if (entry.at("dtype") != "F32") throw std::runtime_error(path + ": '" + key + "' does not hold floats");
        const auto [begin, end] = entry.at("data_offsets").get<std::array<std::size_t, 2>>();
        std::vector<float> values((end - begin) / sizeof(float));
        read(sizeof header_bytes + header_bytes + begin, values.data(), values.size() * sizeof(float));
        tensors_[key] = {entry.at("shape").get<std::vector<std::size_t>>(), flat(values)};
    }
}

fixture fixture::under(const std::string& prefix) const {
    fixture part;
    part.name_ = name_ + "/" + prefix;
    for (const auto& [key, each] : tensors_)
        if (key.starts_with(prefix + "/")) part.tensors_[key.substr(prefix.size() + 1)] = each;
    return part;
}

const fixture::tensor& fixture::at(const std::string& key) const {
    if (!has(key)) throw std::runtime_error("fixture " + name_ + " has no '" + key + "'");
    return tensors_.at(key);
}

void fixture::check(const std::string& key, const numbers& actual) const {
    const numbers& expected = at(key).values;
    const std::string what = name_ + "/" + key;
    if (expected == numbers(expected.size()))
        CHECK_MESSAGE(actual == expected, what);
    else
        check_close(what, actual, expected, 1e-4);
}

void fixture::check_shape(const std::string& key, const std::vector<std::size_t>& shape) const {
    const std::string what = "the shape of " + name_ + "/" + key;
    CHECK_MESSAGE(flat(shape) == flat(at(key).shape), what);
}

} // namespace support
