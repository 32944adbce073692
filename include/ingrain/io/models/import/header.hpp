/// An imported model as C++. Text from the file appears only in string literals.
#pragma once

#include <ingrain/io/models/import/names.hpp>
#include <ingrain/io/models/import/spelling.hpp>

namespace ingrain::detail::importing {

/// An identifier that the header does not use for something else. The compiler will refuse a keyword.
inline bool is_type_name(std::string_view type) {
    const auto fits = [](unsigned char letter) { return letter < 128 && (std::isalnum(letter) != 0 || letter == '_'); };
    return !type.empty() && std::ranges::all_of(type, fits) && (type[0] < '0' || type[0] > '9') && type != "ig" &&
           type != "ingrain" && type != "std" && type != "build" && type != "forward";
}

class header_writer {
public:
    explicit header_writer(const description& model) : model_(model) {
        const auto count = [this](variable used) { ++uses_[used]; };
        for (const call& each : model.main.calls) for_each_use(each, count);
        std::ranges::for_each(model.main.results, count);
    }

    std::string write(std::string_view type, std::string_view source) {
        std::vector<std::string> parameters, inputs, arguments;
        names pool;
        for (std::size_t index = 0; const model_port& port : model_.inputs) {
            const variable argument = model_.main.arguments[index++];
            arguments.push_back(code_[argument] = fresh_name());
            pool.held.insert(argument);
            parameters.push_back(unused_mark({argument}) + "ig::tensor " + arguments.back());
            inputs.push_back("        const auto " + arguments.back() + " = g.input(" + literal_of(port.name) + ", " +
                             spell(port.shape) + (port.element == dtype::real ? "" : ", " + spell(port.element)) +
                             ");\n");
        }
        const bool several = model_.outputs.size() > 1;
        const std::string frozen = freezing();
        std::string forward = statements(model_.main, 8, pool, frozen.empty()) + frozen;
        const std::string results = tensors(model_.main.results);
        forward += "        return " + (several ? "{" + results + "}" : results) + ";\n";
        if (needs_graph_) forward.insert(0, "        ig::graph& g = " + arguments.front() + ".graph();\n");

        const std::string applied = "forward(" + joined(arguments) + ")";
        std::string outputs = several ? "        const auto outputs = " + applied + ";\n" : "";
        for (int index = 0; const model_port& port : model_.outputs)
            outputs += "        g.output(" + literal_of(port.name) + ", " +
                       (several ? "outputs[" + spell(index++) + "]" : applied) + ");\n";
        const std::string result =
            several ? "std::array<ig::tensor, " + worded(model_.outputs.size()) + ">" : "ig::tensor";
        return "// Imported from " + literal_of(source) + ". The weights are in that file: see ingrain::read_model.\n" +
               "#pragma once\n\n#include <ingrain/ingrain.hpp>\n\nnamespace ig = ingrain;\n\nstruct " +
               std::string(type) + " {\n    static constexpr " + result + " forward(" + joined(parameters) + ") {\n" +
               forward + "    }\n\n    static constexpr void build(ig::graph& g) {\n" + joined(inputs, "") + outputs +
               "    }\n};\n";
    }

private:
    static constexpr std::size_t width = 120;

    /// The names of one body. Each is used again once its tensor is no longer needed.
    struct names {
        std::set<variable> held;
        std::vector<std::string> free;
    };

    std::string fresh_name() { return ++named_ <= 3 ? std::string{"xyz"[named_ - 1]} : "t" + spell(named_ - 3); }

    std::string unused_mark(const variables& arguments) {
        const bool used = std::ranges::any_of(arguments, [this](variable each) { return uses_[each] > 0; });
        return used ? "" : "[[maybe_unused]] ";
    }

    std::string term(variable which, bool may_be_number) {
        const variable_record& record = model_[which];
        if (!record.literal) return which == variable::absent ? "{}" : code_.at(which);
        const dtype element = record.type.element;
        std::string number = element == dtype::real ? spell(*record.literal) : spell(static_cast<int>(*record.literal));
        if (may_be_number && element != dtype::boolean) return number;
        needs_graph_ = true;
        return "g.scalar(" + number + (element == dtype::real ? "" : ", " + spell(element)) + ")";
    }

    /// Operators bring parentheses, which only an operand of another needs.
    static std::string bare(const std::string& code) {
        return code.starts_with('(') ? code.substr(1, code.size() - 2) : code;
    }

    std::string tensors(const variables& list) {
        std::vector<std::string> parts;
        for (const variable each : list) parts.push_back(bare(term(each, false)));
        return joined(parts);
    }

    std::string lambda(const body& part, std::size_t indent) {
        const std::string state = "state" + spell(++lists_);
        for (int index = 0; const variable argument : part.arguments)
            code_[argument] = state + "[" + spell(index++) + "]";
        const std::string head =
            part.arguments.empty() ? "[&] {\n"
                                   : "[&](" + unused_mark(part.arguments) + "const ig::tensor_list& " + state + ") {\n";
        names pool;
        const std::string lines = statements(part, indent + 4, pool, true), results = tensors(part.results);
        return head + lines + std::string(indent + 4, ' ') + "return " +
               (part.is_condition ? results : "ig::tensor_list{" + results + "}") + ";\n" + std::string(indent, ' ') +
               "}";
    }

    std::string expression(const call& each, std::size_t indent) {
        std::string code;
        needs_graph_ = needs_graph_ || each.code.starts_with("g.");
        for (const char *next = each.code.c_str(), *end = next + each.code.size(); next != end;) {
            const char letter = *next++;
            std::size_t index = 0;
            if (letter == '$' || letter == '#' || letter == '%') next = std::from_chars(next, end, index).ptr;
            if (letter == '$' || letter == '#') {
                const std::string operand = term(each.inputs[index], letter == '#');
                code += each.code.starts_with('(') ? operand : bare(operand);
            } else {
                code += letter == '%'   ? lambda(each.bodies[index], indent)
                        : letter == '@' ? literal_of(each.label)
                                        : std::string{letter};
            }
        }
        return code;
    }

    /// Whether the call at `index` can be written inside the next one or the return, which alone reads its result. No
    /// call takes in more than that one, so the order of evaluation is that of the list.
    bool nests(const body& part, std::size_t index, std::size_t columns) {
        const call& each = part.calls[index];
        if (!each.members.empty() || uses_[each.results.front()] != 1) return false;
        if (index + 1 == part.calls.size()) return part.results.size() == 1;
        const call& next = part.calls[index + 1];
        return next.bodies.empty() && next.makes.empty() &&
               std::ranges::count(next.inputs, each.results.front()) == 1 && columns + next.code.size() + 8 < width;
    }

    /// With `returns`, the return comes straight after them.
    std::string statements(const body& part, std::size_t indent, names& pool, bool returns) {
        std::map<variable, std::size_t> last_use;
        for (std::size_t index = 0; index < part.calls.size(); ++index)
            for_each_use(part.calls[index], [&](variable used) { last_use[used] = index; });
        for (const variable result : part.results) last_use[result] = part.calls.size();

        std::string lines;
        for (std::size_t index = 0; index < part.calls.size(); ++index) {
            const call& each = part.calls[index];
            const std::string code = expression(each, indent);
            for_each_use(each, [&](variable used) {
                if (last_use[used] == index && pool.held.erase(used) > 0) pool.free.push_back(code_[used]);
            });
            if ((returns || index + 1 < part.calls.size()) && nests(part, index, indent + code.size()))
                code_[each.results.front()] = code;
            else
                lines += std::string(indent, ' ') + target(each, pool) + " = " + bare(code) + ";\n";
        }
        return lines;
    }

    /// The left side of a call's statement.
    std::string target(const call& each, names& pool) {
        if (!each.members.empty()) {
            const std::string list = "results" + spell(++lists_);
            for (std::size_t index = 0; const variable result : each.results)
                code_[result] = list + each.members[index++];
            return "const auto " + list;
        }
        std::string& own = code_[each.results.front()];
        pool.held.insert(each.results.front());
        if (pool.free.empty()) return "auto " + (own = fresh_name());
        const auto first = std::ranges::min_element(
            pool.free, {}, [](const std::string& known) { return std::pair{known.size(), known}; });
        own = *first;
        pool.free.erase(first);
        return own;
    }

    std::string freezing() {
        std::string lines;
        std::size_t column = width;
        for (const parameter* own : model_.used_parameters()) {
            if (!own->needs_freezing()) continue;
            const std::string entry = " " + literal_of(own->name) + ",";
            if ((column += entry.size()) > width) {
                lines += "\n           ";
                column = 11 + entry.size();
            }
            lines += entry;
        }
        needs_graph_ = needs_graph_ || !lines.empty();
        return lines.empty()
                   ? ""
                   : "        const char* const frozen[] = {" + lines +
                         "\n        };\n        for (const char* each : frozen) g.freeze(g.find_parameter(each));\n";
    }

    const description& model_;
    std::map<variable, int> uses_;
    std::map<variable, std::string> code_;
    int named_ = 0;
    int lists_ = 0;
    bool needs_graph_ = false;
};

} // namespace ingrain::detail::importing
