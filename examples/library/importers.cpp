/// The readers and writers of model files.
#include <ingrain/io/model_survey.hpp>
#include <ingrain/prebuilt.hpp>

namespace ingrain {

result<model_file> prebuilt::try_read_model(std::string path, const import_options& options) {
    return ingrain::try_read_model(std::move(path), options);
}

result<model_file> prebuilt::try_read_model(const std::string& path, std::vector<unsigned char> content,
                                            const import_options& options) {
    return ingrain::try_read_model(path, std::move(content), options);
}

result<model_survey> prebuilt::try_survey_model(std::string path, const import_options& options) {
    return ingrain::try_survey_model(std::move(path), options);
}

} // namespace ingrain
