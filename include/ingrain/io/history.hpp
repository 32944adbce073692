/// The history of a fit, as a table for a spreadsheet and as a drawing of its losses.
#pragma once

#include <ingrain/io/bytes/output_file.hpp>
#include <ingrain/train/fit_state.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <iomanip>
#include <locale>
#include <sstream>

namespace ingrain {

namespace detail {

/// In order of first appearance.
inline std::vector<std::string> reading_names(std::span<const epoch_record> history) {
    std::vector<std::string> names;
    for (const epoch_record& record : history)
        for (const reading& each : record.readings)
            if (std::ranges::count(names, each.name) == 0) names.push_back(each.name);
    return names;
}

/// It writes numbers alike whatever the program's locale.
inline std::ostringstream plain_stream(int digits) {
    std::ostringstream out;
    out.imbue(std::locale::classic());
    out.precision(digits);
    return out;
}

inline std::string history_as_csv(std::span<const epoch_record> history) {
    const std::vector<std::string> names = reading_names(history);
    std::ostringstream out = plain_stream(9);
    out << "epoch,seconds";
    for (const std::string& label : names) { // A spreadsheet would run a name that starts like a formula.
        const bool formula = label.find_first_of("=+-@\t\r") == 0;
        out << ',' << std::quoted(formula ? "'" + label : label, '"', '"');
    }
    for (const epoch_record& record : history) {
        out << '\n' << record.epoch + 1 << ',' << record.seconds;
        for (const std::string& label : names)
            record.readings.contains(label) ? out << ',' << record[label] : out << ',';
    }
    return out.str() + '\n';
}

inline std::string as_xml_text(std::string_view label) {
    std::string escaped;
    for (const char letter : label)
        escaped += letter == '<'                              ? "&lt;"
                   : letter == '>'                            ? "&gt;"
                   : letter == '&'                            ? "&amp;"
                   : static_cast<unsigned char>(letter) < ' ' ? " "
                                                              : std::string{letter};
    return escaped;
}

/// A range widened to round numbers, with a tick at each.
struct chart_axis {
    double low = 0, step = 1;
    int ticks = 1;

    chart_axis(double least, double most, double least_step) {
        const double rough = most > least ? (most - least) / 6 : 1, unit = std::pow(10, std::floor(std::log10(rough)));
        step = std::max(least_step, unit * (rough > 5 * unit ? 10 : rough > 2 * unit ? 5 : rough > unit ? 2 : 1));
        low = step * std::floor(least / step);
        ticks = std::max(1, static_cast<int>(std::ceil((most - low) / step)));
    }
    double share(double value) const { return (value - low) / (step * ticks); }
};

inline std::string losses_as_svg(std::span<const epoch_record> history) {
    constexpr double left = 64, top = 16, width = 480, height = 300;
    constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"};
    std::vector<std::string> names = reading_names(history);
    std::erase_if(names, [](const std::string& label) { return !label.ends_with("loss"); });
    const auto each_point = [&](const std::string& label, auto use) {
        for (const epoch_record& record : history)
            if (record.readings.contains(label) && std::isfinite(record[label])) use(record.epoch + 1, record[label]);
    };
    double least = 0, most = 0;
    for (const std::string& label : names)
        each_point(label, [&](int /*epoch*/, double loss) {
            least = std::min(least, loss);
            most = std::max(most, loss);
        });
    const chart_axis epochs(history.empty() ? 1 : history.front().epoch + 1,
                            history.empty() ? 1 : history.back().epoch + 1, 1),
        losses(least, most, 0);
    const auto x = [&](double epoch) { return left + width * epochs.share(epoch); };
    const auto y = [&](double loss) { return top + height * (1 - losses.share(loss)); };

    std::ostringstream out = plain_stream(6);
    const auto write = [&](double across, double down, std::string_view style, const auto& content) {
        out << "<text x='" << across << "' y='" << down << "' " << style << '>' << content << "</text>\n";
    };
    out << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 720 360' font-family='sans-serif' font-size='12'>\n"
           "<rect width='720' height='360' fill='white'/>\n";
    for (int tick = 0; tick <= losses.ticks; ++tick) {
        const double loss = losses.low + tick * losses.step;
        out << "<path d='M" << left << ' ' << y(loss) << 'h' << width << "' stroke='#ddd'/>\n";
        write(left - 8, y(loss) + 4, "text-anchor='end'", loss);
    }
    for (int tick = 0; tick <= epochs.ticks; ++tick)
        write(x(epochs.low + tick * epochs.step), top + height + 18, "text-anchor='middle'",
              epochs.low + tick * epochs.step);
    write(left + width / 2, top + height + 36, "text-anchor='middle'", "epoch");
    for (std::size_t at = 0; at < names.size(); ++at) {
        const std::string colour = colours[at % colours.size()];
        out << "<polyline fill='none' stroke-width='2' stroke='" << colour << "' points='";
        each_point(names[at], [&](int epoch, double loss) { out << x(epoch) << ',' << y(loss) << ' '; });
        out << "'/>\n";
        each_point(names[at], [&](int epoch, double loss) {
            out << "<circle r='2.5' cx='" << x(epoch) << "' cy='" << y(loss) << "' fill='" << colour << "'/>\n";
        });
        write(left + width + 16, top + 12 + 18 * static_cast<double>(at), "fill='" + colour + "'",
              as_xml_text(names[at]));
    }
    return out.str() + "</svg>\n";
}

} // namespace detail

/// A row for each epoch, counted from 1: its seconds, then each reading.
inline status try_save_history_csv(std::span<const epoch_record> history, const std::string& path) {
    return detail::write_file(path, detail::history_as_csv(history));
}
inline void save_history_csv(std::span<const epoch_record> history, const std::string& path) {
    try_save_history_csv(history, path).check();
}

/// An SVG drawing with a line for each reading whose name ends in "loss".
inline status try_save_loss_curve(std::span<const epoch_record> history, const std::string& path) {
    return detail::write_file(path, detail::losses_as_svg(history));
}
inline void save_loss_curve(std::span<const epoch_record> history, const std::string& path) {
    try_save_loss_curve(history, path).check();
}

} // namespace ingrain
