/// ingrain's side of tokenizer_ids.py.
///
///     tokenize FOLDER         answers each line of JSON, a text or a list of ids, with a line of JSON
///     tokenize FOLDER FILE    times loading, and encoding the file
#include <ingrain/text/tokenizer.hpp>

#include <ctime>
#include <fstream>
#include <iostream>

namespace ig = ingrain;
using nlohmann::json;

namespace {

double seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

/// A line of /proc/self/status, in MiB.
double memory(std::string_view label) {
    std::ifstream lines("/proc/self/status");
    for (std::string line; std::getline(lines, line);)
        if (line.starts_with(label)) return std::stod(line.substr(label.size())) / 1024;
    return 0;
}

void measure(const std::string& folder, const std::string& path) {
    const double before = memory("VmRSS:"), start = seconds();
    const auto tokenizer = ig::tokenizer::read(folder);
    std::cout << "load " << seconds() - start << " s, resident " << memory("VmRSS:") - before << " MiB, peak "
              << memory("VmHWM:") - before << " MiB\n";
    std::ostringstream content;
    content << std::ifstream(path).rdbuf();
    const double loaded = seconds(), megabytes = static_cast<double>(content.view().size()) / 1e6;
    const auto ids = tokenizer.encode(content.view());
    const double encoded = seconds();
    const std::size_t decoded = tokenizer.decode(ids).size();
    std::cout << ids.size() << " tokens, encode " << megabytes / (encoded - loaded) << " MB/s, decode "
              << static_cast<double>(decoded) / 1e6 / (seconds() - encoded) << " MB/s\n";
}

void answer(const ig::tokenizer& tokenizer) {
    for (std::string line; std::getline(std::cin, line);) {
        const json asked = json::parse(line);
        const auto ids =
            asked.is_string() ? tokenizer.encode(asked.get<std::string>()) : asked.get<std::vector<ig::token>>();
        std::cout << json::array({ids, tokenizer.decode(ids), tokenizer.decode(ids, {.special_tokens = false})})
                  << '\n';
    }
}

} // namespace

int main(int count, char** arguments) try {
    std::ios::sync_with_stdio(false);
    if (count == 3) measure(arguments[1], arguments[2]);
    if (count == 2) answer(ig::tokenizer::read(arguments[1]));
    return count == 2 || count == 3 ? 0 : 2;
} catch (const std::exception& problem) {
    std::cerr << problem.what() << '\n';
    return 1;
}
