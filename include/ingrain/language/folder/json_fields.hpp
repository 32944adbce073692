/// The fields of a JSON file of settings, by type.
#pragma once

#include <ingrain/io/bytes/file_paths.hpp>
#include <ingrain/io/safetensors.hpp>

#include <filesystem>

namespace ingrain::detail {

inline std::string inside(const std::string& folder, std::string_view file) {
    return std::filesystem::path(folder) / file;
}

inline result<nlohmann::json> read_json_object(const std::string& path) {
    result<file_bytes> bytes = read_file(path, std::uint64_t{1} << 26U);
    if (!bytes) return status(bytes);
    nlohmann::json parsed = parse_shallow_json(as_text(bytes.value()));
    if (!parsed.is_object()) return file_complaint(path, "it is no JSON object, or is nested too deeply");
    return parsed;
}

/// Python's truth.
inline bool is_set(const nlohmann::json& value) {
    return !value.empty() && value != false && value != 0 && value != std::string();
}

/// A field that is absent or null has its usual value. The first mistake is kept.
class json_fields {
public:
    json_fields(const nlohmann::json& object, const std::string& path, status& outcome)
        : object_(object), path_(path), outcome_(outcome) {}

    const nlohmann::json& operator[](const char* key) const { return json_member(object_, key); }
    bool has(const char* key) const { return !(*this)[key].is_null(); }
    bool is_null(const char* key) const { return object_.contains(key) && !has(key); }

    json_fields within(const char* key) const {
        expect(key, !has(key) || (*this)[key].is_object(), "an object");
        return {(*this)[key], path_, outcome_};
    }
    int count(const char* key, int usual, int least = 1, int most = 1 << 24) const {
        const nlohmann::json& value = (*this)[key];
        const bool fits = value.is_number_integer() && least <= value.get<double>() && value.get<double>() <= most;
        return has(key) && expect(key, fits, "a whole number from ", least, " to ", most) ? value.get<int>() : usual;
    }
    double amount(const char* key, double usual, bool may_be_zero = false) const {
        const nlohmann::json& value = (*this)[key];
        const bool fits = value.is_number() && value < 1e30 && (value > 1e-30 || (may_be_zero && value >= 0));
        return has(key) && expect(key, fits, may_be_zero ? "a number from 0 up" : "a positive number")
                   ? value.get<double>()
                   : usual;
    }
    bool flag(const char* key, bool usual) const {
        return has(key) && expect(key, (*this)[key].is_boolean(), "true or false") ? (*this)[key].get<bool>() : usual;
    }
    std::string word(const char* key, const std::string& usual) const {
        return has(key) && expect(key, (*this)[key].is_string(), "a string") ? (*this)[key].get<std::string>() : usual;
    }

    template <text_part... Parts> bool expect(const char* key, bool holds, const Parts&... wanted) const {
        if (!holds) complain(key, "; expected ", wanted...);
        return holds;
    }
    template <text_part... Parts> void refuse(const char* key, const Parts&... remedy) const {
        complain(key, ", which is not supported", remedy...);
    }

private:
    template <text_part... Parts> void complain(const char* key, const Parts&... rest) const {
        const std::string value = (*this)[key].dump(-1, ' ', true, nlohmann::json::error_handler_t::replace);
        if (outcome_)
            outcome_ = file_complaint(path_, "'", printable_name(key), "' is ", printable_name(value), rest...);
    }

    const nlohmann::json& object_;
    const std::string& path_;
    status& outcome_;
};

} // namespace ingrain::detail
