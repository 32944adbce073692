/// The base layer: containers, text, patterns, random numbers and results.
#include <ingrain/base/list.hpp>
#include <ingrain/base/pattern.hpp>
#include <ingrain/base/random.hpp>
#include <ingrain/base/status.hpp>
#include <ingrain/ir/shape.hpp>

#include <doctest/doctest.h>

#include <limits>
#include <ostream>
#include <set>
#include <string>
#include <vector>

namespace base_test {

namespace ig = ingrain;
using ig::detail::list;
using ig::detail::matches;
using ig::detail::random_stream;

/// Constant evaluation refuses leaks and stray accesses, so this checks the list's memory too.
constexpr int nested_lists() {
    list<list<int>> rows;
    for (int at = 0; at < 40; ++at) rows.add({at, 1});
    rows.erase(39);
    list<list<int>> copy = rows;
    rows = {};
    int total = 0;
    for (const list<int>& row : copy)
        for (const int item : row) total += item;
    return total;
}
static_assert(nested_lists() == 38 * 39 / 2);

TEST_CASE("a list behaves as a vector under random edits") {
    list<std::string> actual;
    std::vector<std::string> expected;
    const random_stream random(1);
    for (std::uint64_t edit = 0; edit < 300; ++edit) {
        const std::string item(20 + edit, 'x');
        const int at = static_cast<int>(random.uniform(edit) * actual.size());
        if (edit % 3 == 0) {
            CHECK(actual.add(item) == std::ssize(expected));
            expected.push_back(item);
        } else if (edit % 6 == 5) {
            actual.erase(at);
            expected.erase(expected.begin() + at);
        } else {
            actual.insert(at, item);
            expected.insert(expected.begin() + at, item);
        }
        REQUIRE(std::vector(actual.begin(), actual.end()) == expected);
    }
}

TEST_CASE("a list can be given one of its own items while it grows") {
    list<std::string> items(1, std::string(40, 'x'));
    while (items.size() < 50) items.add(items.back());
    CHECK(items.back() == std::string(40, 'x'));
}

TEST_CASE("a small list ends at its last item, and for_each_index goes in order past clang's limit on folds") {
    ig::detail::small_list<int, 400> seen;
    ig::detail::for_each_index<300>([&]<int At>() { seen.add(At); });
    REQUIRE(seen.end() - seen.begin() == 300);
    for (int expected = 0; const int item : seen) REQUIRE(item == expected++);
}

TEST_CASE("text joins strings, integers and whatever describes itself") {
    CHECK(ig::name{"block", 2, ".", 0, " ", -7}.view() == "block2.0 -7");
    CHECK(ig::name{std::numeric_limits<std::int64_t>::min()}.view() == "-9223372036854775808");
    CHECK(ig::name{"block", 1, '.', std::uint8_t{46}}.view() == "block1.46");
    CHECK(ig::name{std::numeric_limits<std::uint64_t>::max()}.view() == "18446744073709551615");
    CHECK(ig::name{ig::dtype::integer, " ", ig::shape{ig::batch, 3}, ig::shape{}}.view() == "integer [batch, 3][]");
}

TEST_CASE("text that does not fit is cut, and says so") {
    ig::text<4> word{"ab", 12};
    CHECK_FALSE(word.cut);
    word.append("c", "");
    CHECK(word.cut);
    CHECK(std::string(word.c_str()) == "ab12");
}

TEST_CASE("a pattern takes in a name and everything below it") {
    CHECK(matches("block1", "block1"));
    CHECK(matches("block1", "block1.conv.weight"));
    CHECK_FALSE(matches("block1", "block10"));
    CHECK_FALSE(matches("block1.conv", "block1"));
    CHECK_FALSE(matches("conv", "block1.conv"));
}

TEST_CASE("a star in a pattern stands for any run of characters") {
    CHECK(matches("conv*", "conv"));
    CHECK(matches("*.bias", "block1.conv.bias"));
    CHECK(matches("a*b*c", "abxbcxc"));
    CHECK_FALSE(matches("*.bias", "head.biases"));
    CHECK_FALSE(matches("a*b*c", "acb"));
}

TEST_CASE("patterns are separated by commas, and an empty one matches nothing") {
    CHECK(matches("stem ,, head ", "head.weight"));
    CHECK(matches("stem ,, head ", "stem"));
    CHECK_FALSE(matches("stem ,, head ", "body"));
    CHECK_FALSE(matches("", "head"));
    CHECK_FALSE(matches(",", ""));
}

TEST_CASE("random bits differ by seed, by label and by position") {
    std::set<std::uint64_t> seen;
    for (std::uint64_t seed = 0; seed < 10; ++seed)
        for (std::uint64_t position = 0; position < 10; ++position) {
            seen.insert(random_stream(seed).bits(position));
            for (std::uint64_t label = 0; label < 9; ++label)
                seen.insert(random_stream(seed).split(label).bits(position));
        }
    CHECK(seen.size() == 1000);
}

TEST_CASE("random numbers have the moments of their distributions") {
    constexpr std::uint64_t count = 100'000;
    const random_stream random(3);
    const auto mean = [](auto term) {
        double total = 0;
        for (std::uint64_t at = 0; at < count; ++at) total += term(at);
        return total / count;
    };
    // Each bound is four standard errors.
    const double errors = 4 / std::sqrt(count);
    CHECK(mean([&](auto at) { return random.uniform(at) < 0 || random.uniform(at) >= 1 ? 1 : 0; }) == 0);
    CHECK(std::abs(mean([&](auto at) { return random.uniform(at); }) - 0.5) < errors / std::sqrt(12));
    CHECK(std::abs(mean([&](auto at) { return (random.uniform(at) - 0.5) * (random.uniform(at + 1) - 0.5); })) <
          errors / 12);
    CHECK(std::abs(mean([&](auto at) { return random.normal(at); })) < errors);
    CHECK(std::abs(mean([&](auto at) { return std::pow(random.normal(at), 2); }) - 1) < errors * std::sqrt(2));
    CHECK(std::abs(mean([&](auto at) { return std::pow(random.normal(at), 4); }) - 3) < errors * std::sqrt(96));
}

TEST_CASE("a result holds a value, or throws its status when asked for one") {
    CHECK(ig::result<int>(3).value() == 3);
    ig::result<int> failed = ig::status(ig::failure::out_of_range, "got ", 7);
    CHECK_FALSE(failed.ok());
    try {
        failed.value();
        FAIL("nothing was thrown");
    } catch (const ig::error& thrown) {
        CHECK(thrown.kind() == ig::failure::out_of_range);
        CHECK(std::string(thrown.what()) == "got 7");
    }
}

} // namespace base_test
