/// The user's compiler, and the cache of what it has made.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ingrain::cli {

struct compiler_request {
    std::string compiler; ///< By default $CXX, or else c++.
    std::string flags;
    bool for_this_cpu = true;
};

class toolchain {
public:
    explicit toolchain(const compiler_request& request);

    /// The path of the result, which comes from the cache unless the source, the flags, the compiler, ingrain's headers
    /// or the processor are new. `what` is for people.
    std::filesystem::path compile(const std::string& source, const std::vector<std::string>& flags,
                                  std::string_view what) const;

    /// Whether an empty program links with these flags.
    bool links(const std::vector<std::string>& flags) const;

    /// A copy in the cache, named by its content.
    std::filesystem::path keep(std::string_view content) const;

private:
    std::vector<std::string> command(const std::filesystem::path& source, const std::vector<std::string>& flags,
                                     const std::filesystem::path& product) const;
    std::string higher_limit() const;

    std::vector<std::string> compiler_;
    std::vector<std::string> flags_;
    std::vector<std::string> include_flags_;
    std::string identity_; ///< Of all that every result depends on.
    std::filesystem::path cache_;
};

} // namespace ingrain::cli
