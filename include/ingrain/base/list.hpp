/// Containers for constant evaluation. Compilers count every statement they evaluate against a fixed budget, and
/// std::vector spends dozens on one push_back.
#pragma once

#include <ingrain/base/callable.hpp>
#include <ingrain/base/sizes.hpp>

#include <concepts>
#include <initializer_list>
#include <memory>
#include <utility>

namespace ingrain::detail {

/// A growing array.
template <copyable Item> class list {
public:
    constexpr list() = default;
    constexpr list(int count, const Item& value) {
        reserve(count);
        while (size_ < count) std::construct_at(items_ + size_++, value);
    }
    constexpr list(const Item* items, int count) {
        reserve(count);
        for (; size_ < count; ++size_) std::construct_at(items_ + size_, items[size_]);
    }
    constexpr list(const list& other) : list(other.items_, other.size_) {}
    constexpr list(list&& other) noexcept { swap(other); }
    constexpr list& operator=(list other) noexcept {
        swap(other);
        return *this;
    }
    constexpr ~list() { release(); }

    constexpr int size() const { return size_; }
    constexpr bool empty() const { return size_ == 0; }
    constexpr Item& operator[](int index) { return items_[index]; }
    constexpr const Item& operator[](int index) const { return items_[index]; }
    constexpr Item& back() { return items_[size_ - 1]; }
    constexpr Item* begin() { return items_; }
    constexpr Item* end() { return items_ + size_; }
    constexpr const Item* begin() const { return items_; }
    constexpr const Item* end() const { return items_ + size_; }

    /// Appends an item and returns its index. References into the list do not survive it.
    constexpr int add(Item item) {
        if (size_ == capacity_) reserve(2 * size_ + 16);
        std::construct_at(items_ + size_, static_cast<Item&&>(item));
        return size_++;
    }
    constexpr void insert(int index, const Item& item) {
        for (int at = add(item); at > index; --at) items_[at] = items_[at - 1];
        items_[index] = item;
    }
    constexpr void erase(int index) {
        for (int at = index + 1; at < size_; ++at) items_[at - 1] = items_[at];
        std::destroy_at(items_ + --size_);
    }
    constexpr void reserve(int capacity) {
        if (capacity <= capacity_) return;
        Item* larger = std::allocator<Item>{}.allocate(static_cast<std::size_t>(capacity));
        for (int at = 0; at < size_; ++at) std::construct_at(larger + at, static_cast<Item&&>(items_[at]));
        release();
        items_ = larger;
        capacity_ = capacity;
    }

private:
    constexpr void swap(list& other) noexcept {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }
    constexpr void release() {
        if (capacity_ == 0) return;
        if constexpr (!std::is_trivially_destructible_v<Item>) std::destroy(items_, items_ + size_);
        std::allocator<Item>{}.deallocate(items_, static_cast<std::size_t>(capacity_));
    }

    Item* items_ = nullptr;
    int size_ = 0;
    int capacity_ = 0;
};

/// An array of at most Capacity items that can outlive constant evaluation and be a template argument.
template <copyable Item, int Capacity> struct small_list {
    Item items[static_cast<std::size_t>(Capacity > 0 ? Capacity : 1)]{};
    int count = 0;

    static constexpr int capacity = Capacity;

    constexpr int size() const { return count; }
    constexpr bool empty() const { return count == 0; }
    constexpr Item& operator[](int index) { return items[index]; }
    constexpr const Item& operator[](int index) const { return items[index]; }
    constexpr Item* begin() { return items; }
    constexpr Item* end() { return items + count; }
    constexpr const Item* begin() const { return items; }
    constexpr const Item* end() const { return items + count; }
    constexpr int add(const Item& item) {
        items[count] = item;
        return count++;
    }
};

/// Calls body.operator()<I>() for I in [0, Count). An array initialiser, since clang refuses folds over 256 items.
template <int Count, generic_lambda Body> INGRAIN_INLINE constexpr void for_each_index(const Body& body) {
    [&]<int... Index>(std::integer_sequence<int, Index...>) INGRAIN_INLINE_LAMBDA {
        [[maybe_unused]] const bool in_order[] = { true, (body.template operator()<Index>(), true)... };
    }(std::make_integer_sequence<int, Count>{});
}

} // namespace ingrain::detail
