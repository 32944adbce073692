#include "reading.hpp"

#include <ingrain/io/model_file.hpp>

namespace ingrain::cli {

result<detail::importing::description> describe_model(std::string& path, const import_options& options) {
    return detail::importing::describe_model(path, options);
}

} // namespace ingrain::cli
