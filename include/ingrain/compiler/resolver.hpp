/// Which backend and layout each operation is given.
#pragma once

#include <ingrain/backend/builtin/builtin.hpp>
#include <ingrain/backend/context.hpp>
#include <ingrain/base/pattern.hpp>
#include <ingrain/base/type_list.hpp>

namespace ingrain {
namespace detail {

struct override_rule {
    op_id kind = 0;
    std::string_view names;
    layout_id layout = layout_id::none;
    int backend = 0;
};

template <class Layout>
concept optional_layout = layout_tag<Layout> || std::is_void_v<Layout>;

template <optional_layout Layout> constexpr layout_id layout_or_none() {
    if constexpr (std::is_void_v<Layout>)
        return layout_id::none;
    else
        return Layout::id;
}

} // namespace detail

/// Sends every use of an operation to a backend and, optionally, a layout.
template <operation Op, backend_tag Backend, detail::optional_layout Layout = void> struct by_kind {
    using backend_type = Backend;
    static constexpr detail::override_rule rule{id_of<Op>, {}, detail::layout_or_none<Layout>()};
};

/// Sends the layers whose names match to a backend and, optionally, a layout.
template <patterns Names, backend_tag Backend, detail::optional_layout Layout = void> struct by_name {
    using backend_type = Backend;
    static constexpr patterns names = Names;
    static constexpr detail::override_rule rule{0, names.view(), detail::layout_or_none<Layout>()};
};

template <class Rule>
concept backend_override = requires {
    typename Rule::backend_type;
    { Rule::rule } -> std::convertible_to<detail::override_rule>;
};

/// Stands wherever a backend does. A rule by name beats one by kind; among equals the last wins.
template <backend_tag Default, backend_override... Rules> struct resolver {
    using default_backend = Default;
};

template <class Backend>
concept backend_choice = backend_tag<Backend> || requires { typename Backend::default_backend; };

namespace detail {

struct op_offers {
    op_id op = 0;
    kernel_offer nhwc;
    kernel_offer nchw;
};

struct backend_record {
    std::string_view name;
    int fallback = -1;
    bool float_only = false;
    list<op_offers> operations;
};

/// A resolver and its backends, as values. Backend 0 is the default.
struct targets {
    list<backend_record> backends;
    list<override_rule> rules;
    int builtin = 0;
    layout_id layout = layout_id::nhwc;

    constexpr kernel_offer offer(int backend, op_id op, layout_id order) const {
        for (const op_offers& offers : backends[backend].operations)
            if (offers.op == op) return order == layout_id::nchw ? offers.nchw : offers.nhwc;
        return {};
    }
};

template <class Backend>
concept has_fallback = backend_tag<typename Backend::fallback>;

template <class Backend>
concept computes_in_float = Backend::float_only;

/// Known, then each of these backends and those it falls back on.
template <copyable Known, backend_tag... Backends> struct with_fallbacks : std::type_identity<Known> {};
template <copyable Known, backend_tag First, backend_tag... Rest>
    requires(!has_fallback<First>)
struct with_fallbacks<Known, First, Rest...> : with_fallbacks<typename Known::template with<First>, Rest...> {};
template <copyable Known, backend_tag First, backend_tag... Rest>
    requires has_fallback<First>
struct with_fallbacks<Known, First, Rest...>
    : with_fallbacks<typename Known::template with<First>, typename First::fallback, Rest...> {};

/// The builtin backend takes the default backend's architecture, if that has one.
template <backend_tag Default> struct builtin_beside : std::type_identity<backend::builtin<>> {};
template <backend_tag Default>
    requires architecture<typename Default::architecture_type>
struct builtin_beside<Default> : std::type_identity<backend::builtin<typename Default::architecture_type>> {};

template <backend_choice Choice> struct resolution : resolution<resolver<Choice>> {};

template <backend_tag Default, backend_override... Rules> struct resolution<resolver<Default, Rules...>> {
    using builtin = typename builtin_beside<Default>::type;
    using backends = typename with_fallbacks<type_list<>, Default, typename Rules::backend_type..., builtin>::type;

    template <operation... Ops> static constexpr targets describe(layout_id order, type_list<Ops...> /*operations*/) {
        targets all{{}, {}, backends::template index_of<builtin>, order};
        for_each_index<backends::size>(
            [&]<int At>() { all.backends.add(record_of<typename backends::template at<At>, Ops...>()); });
        (all.rules.add({Rules::rule.kind, Rules::rule.names, Rules::rule.layout,
                        backends::template index_of<typename Rules::backend_type>}),
         ...);
        return all;
    }

private:
    template <backend_tag Backend, operation... Ops> static constexpr backend_record record_of() {
        backend_record record{Backend::name, -1, computes_in_float<Backend>, {}};
        if constexpr (has_fallback<Backend>) record.fallback = backends::template index_of<typename Backend::fallback>;
        (record.operations.add({id_of<Ops>, context<Backend, layout::nhwc>::template offer<Ops>(),
                                context<Backend, layout::nchw>::template offer<Ops>()}),
         ...);
        return record;
    }
};

} // namespace detail
} // namespace ingrain
