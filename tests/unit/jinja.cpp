#include "support/scratch_folder.hpp"

#include <ingrain/text/jinja/from_json.hpp>
#include <ingrain/text/jinja/render.hpp>

namespace jinja_tests {

namespace jinja = ingrain::detail::jinja;
using support::check_failure;

ingrain::result<std::string> rendered(const std::string& source, const jinja::contents& variables = {}) {
    ingrain::result<jinja::block> body = jinja::parse(source);
    if (!body) return ingrain::status(body);
    std::tm now = {};
    now.tm_year = 124;
    now.tm_mon = 6;
    now.tm_mday = 5;
    ingrain::result<jinja::rendering> made = jinja::render(body.value(), variables, now, {10'000, 100'000});
    if (!made) return ingrain::status(made);
    return made.value().letters;
}

std::string repeated(std::string_view part, int times) {
    std::string whole;
    while (times-- > 0) whole += part;
    return whole;
}

TEST_CASE("templates give what jinja2 gives, and fail where it fails") {
    std::ifstream lines(INGRAIN_FIXTURES "/jinja.jsonl");
    std::string line;
    REQUIRE(std::getline(lines, line));
    const jinja::value variables = jinja::from_json(line).value();
    int cases = 0;
    for (; std::getline(lines, line); ++cases) {
        const std::vector<jinja::value> pair = jinja::from_json(line).value().items();
        CAPTURE(pair[0].string());
        ingrain::result<std::string> made = rendered(pair[0].string(), *variables.held);
        if (pair[1].is(jinja::kind::none))
            check_failure(made, {"line 1: "});
        else
            CHECK((made ? made.value() : std::string(made.message())) == pair[1].string());
    }
    CHECK(cases > 50);
}

TEST_CASE("what is outside the subset is refused by name and line, even where no chat would reach it") {
    for (const auto& [source, named] : std::initializer_list<std::pair<std::string, std::string_view>>{
             {"{% macro m() %}{% endmacro %}", "the tag 'macro'"},
             {"{% include 'other' %}", "the tag 'include'"},
             {"{% raw %}'{% endraw %}", "the tag 'raw'"},
             {"{% set x %}a{% endset %}", "'set' with a block"},
             {"{% for x in y if x %}{% endfor %}", "'if' in a 'for' tag"},
             {"{% for x in y %}{% else %}{% endfor %}", "'else' after 'for'"},
             {"{{ x | upper }}", "the filter 'upper'"},
             {"{{ x is odd }}", "the test 'odd'"},
             {"{{ x.title() }}", "the method 'title'"},
             {"{{ dict(a=1) }}", "the function 'dict'"},
             {"{{ 1 / 2 }}", "the operator '/'"},
             {"{{ 0x10 }}", "the number '0x10'"},
             {"{{ '\\ud800' }}", "the escape '\\ud800'"}}) {
        CAPTURE(source);
        check_failure(rendered("{# a\n#}{% if false %}\n" + source + "{% endif %}"),
                      {"line 3: ", named, "not supported"});
    }
    check_failure(rendered("\n{{ {'items': 1}.items }}"), {"line 2: the attribute 'items' of a mapping"});
    check_failure(rendered("{{ ''.__class__ }}"), {"the attribute '__class__'"});
    check_failure(rendered("{{ strftime_now('%Q') }}"), {"'%Q' in strftime_now"});
    check_failure(rendered("{% set g = [1] | select %}{{ g | list }}{{ g | list }}"), {"a second pass"});
}

TEST_CASE("a template reads the date and raises its own errors") {
    CHECK(rendered("{{ strftime_now('%d %b %Y, 100%%') }}").value() == "05 Jul 2024, 100%");
    check_failure(rendered("a\n{{ raise_exception('Roles must\nalternate') }}"), {"line 2", "Roles must alternate"});
    check_failure(rendered("\n{% for x in y %}\n\n"), {"line 2: its 'endfor' is missing"});
    check_failure(rendered("a\n\xff"), {"line 2: it is not UTF-8"});
}

TEST_CASE("a template's depth, steps and text are bounded") {
    for (const auto& [open, close] :
         {std::pair<std::string, std::string>{"(", ")"}, {"a[", "]"}, {"-", ""}, {"not ", ""}})
        check_failure(rendered("{{ " + repeated(open, 1000) + "1" + repeated(close, 1000) + " }}"),
                      {"nested too deeply"});
    check_failure(rendered(repeated("{% if 1 %}", 1000)), {"nested too deeply"});
    check_failure(rendered("{{ 1" + repeated(" + 1", 1000) + " }}"), {"too long"});

    const auto looped = [](const std::string& first, const std::string& next, int times) {
        return rendered("{% set s = namespace(x=" + first + ") %}{% for i in range(" + std::to_string(times) +
                        ") %}{% set s.x = " + next + " %}{% endfor %}{{ s.x }}");
    };
    CHECK(looped("'a'", "s.x + s.x", 3).value() == "aaaaaaaa");
    check_failure(looped("'a'", "s.x + s.x", 64), {"more than 100000 bytes"});
    check_failure(looped("[1]", "s.x + s.x", 64), {"more than 10000 steps"});
    check_failure(looped("1", "[s.x, s.x]", 64), {"more than 10000 steps"});
    check_failure(looped("1", "[s.x]", 200), {"nested too deeply"});
    check_failure(looped("1", "s", 1), {"a namespace inside another value"});
    check_failure(looped("2", "s.x * s.x", 9), {"beyond 64 bits"});
    check_failure(jinja::from_json(repeated("[", 1000)), {"nested 100 deep"});
}

} // namespace jinja_tests
