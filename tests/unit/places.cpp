/// The importer's views of its numbers, held to plain lists.
#include <ingrain/io/models/import/place_marks.hpp>
#include <ingrain/io/models/import/real_store.hpp>

#include <doctest/doctest.h>

#include <random>
#include <set>

namespace places_test {

using namespace ingrain::detail::importing;
using list = std::vector<std::uint32_t>;

constexpr std::uint32_t room = 400;

/// A reshape of `size` elements, with each axis then kept, sliced, reversed or repeated, in any order.
places random_indices(std::int64_t size, std::mt19937& random) {
    const auto below = [&random](std::int64_t end) { return static_cast<std::int64_t>(random() % at(end)); };
    std::vector<places::axis> axes;
    std::int64_t first = 0;
    for (std::int64_t unit = 1; unit < size;) {
        std::int64_t extent = 2 + below(6);
        while (size / unit % extent != 0) extent = extent < size / unit ? extent + 1 : size / unit;
        const std::int64_t start = below(3) == 0 ? below(extent) : 0, step = below(4) == 0 ? 2 : 1;
        const std::int64_t count = (extent - start - 1) / step + 1, way = below(4) == 0 ? -1 : 1;
        first += (way > 0 ? start : start + (count - 1) * step) * unit;
        axes.push_back({count, way * step * unit});
        unit *= extent;
    }
    if (below(6) == 0) axes.push_back({2, 0});
    std::ranges::reverse(axes);
    if (below(2) == 0) std::ranges::shuffle(axes, random);
    return {first, axes};
}

TEST_CASE("views of views have the places that lists would have") {
    std::mt19937 random(1);
    for (int round = 0; round < 400; ++round) {
        places view = places::consecutive(20, 360);
        list plain = view.list();
        for (int depth = 0; depth < 3; ++depth) {
            const places indices = random_indices(std::ssize(plain), random), whole = view;
            list next;
            for (const std::uint32_t index : indices) next.push_back(plain.at(index));
            plain = next;
            view = view.picked(indices);
            REQUIRE(view.list() == plain);
            CHECK(view == places(plain));
            CHECK((view == whole) == (plain == whole.list()));
            CHECK(whole.picked(whole.indices_of(view)).list() == plain);

            const std::set<std::uint32_t> distinct(plain.begin(), plain.end());
            list covered;
            for (const auto [first, end] : view.ranges())
                for (std::uint32_t place = first; place < end; ++place) covered.push_back(place);
            CHECK(std::ranges::equal(covered, distinct));
            CHECK(view.has_repeats() == (distinct.size() < plain.size()));
        }
    }
}

TEST_CASE("a transposed or sliced tensor of any size stays a view") {
    const places whole = places::consecutive(7, std::size_t{1} << 30U), turned = whole.transposed(1 << 10);
    CHECK(turned[1] == 7 + (1U << 20U));
    CHECK(turned.transposed(1 << 20).is_consecutive());
    CHECK(turned.ranges().size() == 1);
    CHECK(turned.picked(places::consecutive(0, 1U << 29U)).ranges().size() == 1U << 10U);
}

TEST_CASE("marks are those that were last set") {
    std::mt19937 random(2);
    place_marks marks;
    std::vector<int> plain(room);
    for (int round = 0; round < 300; ++round) {
        const places where = random_indices(round % 2 == 0 ? 12 : room, random);
        const int mark = round % 3;
        CHECK(marks.all_are(where, mark) ==
              std::ranges::all_of(where, [&](auto place) { return plain[place] == mark; }));
        marks.set(where, mark);
        for (const std::uint32_t place : where) plain[place] = mark;
        CHECK(std::ranges::all_of(places::consecutive(0, room),
                                  [&](auto place) { return marks[place] == plain[place]; }));
    }
}

TEST_CASE("a write goes across blocks, and leaves copies of the store alone") {
    real_store store;
    store.add(real_block::of({0, 1, 2}));
    store.add({});
    const unsigned char halves[] = {0xff, 0x00, 0x42, 0x00, 0x44, 0x00, 0x45};
    store.add({nullptr, halves + 1, 3, {ingrain::detail::stored_type::f16}});
    const places all = places::consecutive(0, 6), odd(5, {{3, -2}});
    const real_store before = store;
    store.write(odd, std::vector<float>{50, 30, 10});
    CHECK(store.read(all) == std::vector<float>{0, 10, 2, 30, 4, 50});
    CHECK(before.read(all) == std::vector<float>{0, 1, 2, 3, 4, 5});
    CHECK(before.read(all.transposed(2)) == std::vector<float>{0, 3, 1, 4, 2, 5});
}

} // namespace places_test
