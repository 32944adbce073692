/// Convolutions with one filter for each channel. Vectors run along the channels; the weight is [taps, channels].
///
/// for each row of the result             threads share these; a weight gradient sums each chunk of them apart
///   for each run of pixels
///     for each vector of channels
///       for each row of taps: micro-kernel
#pragma once

#include <ingrain/backend/cpu/depthwise_run.hpp>
#include <ingrain/backend/cpu/weight_gradient.hpp>

namespace ingrain::detail::cpu {

constexpr packing depthwise_packing(const convolution_shape& s, const machine& m) {
    return {s.out.channels, 1, s.window.taps(), 1, static_cast<int>(round_up(s.out.channels, m.lanes)), m.lanes};
}

/// A row of the result, cut into runs.
struct row_runs {
    run_form form;
    isize count = 1;
    isize source_step = 0; ///< For prefetching the next row of the source, at each vector of each run.
    interval inner;        ///< The runs that test nothing.
};

struct depthwise_plan {
    cpu::sweep sweep;
    batched_count rows{};
    row_runs even{};  ///< For a constant plan: the runs are of one size, up to rounding.
    row_runs usual{}; ///< For a run-time one: they have a form of `runtime_forms`, and are all tested.
    isize weights = 1;
    isize chunks = 0; ///< Of a weight gradient.
    isize cycles = 0;

    constexpr kernel_plan summary() const {
        return {"depthwise", chunks * weights * float_bytes, 0, cycles, chunks > 0 ? fusion::flat : fusion::rows};
    }
};

constexpr depthwise_plan plan_depthwise(const convolution_shape& s, bool transposed, bool of_weight, const machine& m) {
    depthwise_plan plan{s.swept(transposed)};
    const sweep& over = plan.sweep;
    const axis_sweep& x = over.x;
    const auto runs_of = [&](isize pixels) {
        const isize count = divide_up(x.result, pixels);
        return row_runs{form_of(x, pixels),
                        count,
                        prefetch_step(over.images * over.source_size, over.row_step / over.y.phases,
                                      count * divide_up(over.channels, m.lanes)),
                        {}};
    };
    plan.usual = runs_of(usual_run);
    if (std::count(runtime_forms.begin(), runtime_forms.end(), plan.usual.form) == 0) plan.usual.form = {};

    const isize pixels = round_up(divide_up(x.result, divide_up(x.result, usual_run)), x.phases);
    const isize step = pixels / x.phases * x.stride, room = x.source - x.lowest - x.reach(pixels / x.phases);
    plan.even = runs_of(pixels);
    plan.even.inner.begin = lesser(divide_up(-x.lowest, step), plan.even.count);
    plan.even.inner.end = greater(plan.even.inner.begin, room < 0 ? 0 : lesser(room / step + 1, x.result / pixels));

    plan.rows = {over.images * over.y.result, over.batch};
    plan.weights = depthwise_packing(s, m).size();
    plan.cycles = s.multiply_adds() / m.lanes;
    if (of_weight) plan.chunks = chunks_of(over, machine::jobs_for(plan.cycles));
    return plan;
}

/// Calls body(depthwise_run, where to prefetch a run's worth of the result) over these rows, and prefetches the source.
template <simd::value Value, run_form Form, handle_of<sweep> Sweep, handle_of<row_runs> Runs,
          callable<isize, isize> PrologueAt, generic_lambda Body>
INGRAIN_INLINE void walk_runs(Sweep s, Runs runs, const float* source, interval rows, const PrologueAt& prologue_at,
                              const Body& body) {
    using prologue_type = decltype(prologue_at(0, 0));
    constexpr isize size = Form.pixels, lead = 512;
    const isize channels = s->channels, source_row = s->x.source * channels, result_row = s->x.result * channels;
    INGRAIN_ROLLED
    for (isize row = rows.begin; row < rows.end; ++row) {
        const isize y = row % s->y.result, cell = y / s->y.phases, phase = y % s->y.phases;
        const float* const image = source + row / s->y.result * s->source_size;
        const phase_taps down = s->y.taps(phase);
        prefetcher ahead{
            image, (cell * s->y.stride + s->y.highest + 1) * source_row + phase * (s->row_step / s->y.phases) + lead,
            member<&row_runs::source_step>(runs)};
        const auto visit = [&]<bool Tested>(isize index) INGRAIN_INLINE_LAMBDA {
            const isize result = row * result_row + index * size * channels,
                        next = result + (is_distant(result_row) ? 0 : result_row) + lead;
            simd::for_each_vector<Value>(channels, [&](isize channel, isize count) INGRAIN_INLINE_LAMBDA {
                ahead();
                body(depthwise_run<Value, Form, Tested, Sweep, prologue_type>{s, image, result,
                                                                              cell * s->y.stride + down.offset, down,
                                                                              index * size, channel, count,
                                                                              prologue_at(channel, count)},
                     next + channel * size);
            });
        };
        if constexpr (constant_handle<Runs>) { // A tested run with a constant index costs no more than the others.
            constexpr row_runs all = Runs::source::value;
            constexpr isize last = all.count - 1;
            constexpr bool first_tested = all.inner.begin > 0,
                           last_tested = all.inner.end <= last && (last > 0 || !first_tested);
            constexpr interval between{first_tested ? 1 : 0, last_tested ? last : last + 1};
            if constexpr (first_tested) visit.template operator()<true>(0);
            INGRAIN_ROLLED
            for (isize index = between.begin; index < between.end; ++index) {
                if (runs->inner.contains(index)) {
                    if constexpr (all.inner.size() > 0) visit.template operator()<false>(index);
                } else if constexpr (all.inner.size() < between.size()) {
                    visit.template operator()<true>(index);
                }
            }
            if constexpr (last_tested) visit.template operator()<true>(last);
        } else {
            INGRAIN_ROLLED
            for (isize index = 0, count = runs->count; index < count; ++index) visit.template operator()<true>(index);
        }
    }
}

/// The same, with the call's prologue if it has one.
template <simd::value Value, run_form Form, kernel_call Call, handle_of<sweep> Sweep, handle_of<row_runs> Runs,
          generic_lambda Body>
INGRAIN_INLINE void for_each_run(const Call& c, Sweep s, Runs runs, const float* source, interval rows,
                                 const Body& body) {
    with_constant<false, true>(member<&sweep::normalised>(s), [&]<bool Normalised>() INGRAIN_INLINE_LAMBDA {
        const prologue by = prologue_of(c, Normalised);
        const auto prologue_at = [&]([[maybe_unused]] isize channel, [[maybe_unused]] isize count)
                                     INGRAIN_INLINE_LAMBDA {
                                         if constexpr (Normalised)
                                             return normaliser<Value>(by, channel, count);
                                         else
                                             return [](Value x) INGRAIN_INLINE_LAMBDA { return x; };
                                     };
        if constexpr (!Normalised || !Form.transposed) walk_runs<Value, Form>(s, runs, source, rows, prologue_at, body);
    });
}

/// Calls drive<Driver<Value, form>>(c, plan, runs, operands...) with the form of the plan's runs.
template <template <class, run_form> class Driver, simd::value Value, kernel_call Call, handle_of<depthwise_plan> Plan,
          copyable... Operands>
INGRAIN_INLINE void drive_depthwise(const Call& c, Plan plan, Operands... operands) {
    if constexpr (constant_call<Call>)
        drive<Driver<Value, run_form{Plan::source::value.even.form}>>(c, plan, member<&depthwise_plan::even>(plan),
                                                                      operands...);
    else
        for_each_index<static_cast<int>(runtime_forms.size())>([&]<int At>() INGRAIN_INLINE_LAMBDA {
            using driver = Driver<Value, run_form{runtime_forms[At]}>;
            if constexpr (driver::transposes || !runtime_forms[At].transposed)
                if (plan->usual.form == runtime_forms[At]) drive<driver>(c, plan, &plan->usual, operands...);
        });
}

/// The forward pass or the input gradient. Gives the epilogue every pixel once.
template <simd::value Value, run_form Form> struct depthwise {
    using value = Value;
    static constexpr bool transposes = true;

    template <kernel_call Call, handle_of<depthwise_plan> Plan, result_sink Out, handle_of<row_runs> Runs,
              extent Biased>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, Runs runs, const float* source,
                                   const float* weight, const float* bias, Biased biased) {
        const auto compute = [&]<class Run>(const Run& run, isize next) INGRAIN_INLINE_LAMBDA {
            out.prefetch(next, fixed<Run::size * simd::lanes<Value>>);
            Value sums[static_cast<std::size_t>(Run::size)];
            const Value start = biased ? simd::load<Value>(bias + run.channel, run.count) : simd::splat<Value>(0);
            INGRAIN_UNROLL
            for (Value& sum : sums) sum = start;
            run.for_each_group([&](const float* line, isize tap, isize position) INGRAIN_INLINE_LAMBDA {
                Value factors[static_cast<std::size_t>(Run::group)];
                INGRAIN_UNROLL
                for (int at = 0; at < Run::group; ++at)
                    factors[at] = simd::load<Value>(weight + position + at * run.tap_size());
                run.for_each_product(line, tap, [&](int pixel, int at, Value x) INGRAIN_INLINE_LAMBDA {
                    sums[pixel] = simd::fma(factors[at], x, sums[pixel]);
                });
            });
            INGRAIN_UNROLL
            for (int pixel = 0; pixel < Run::size; ++pixel)
                if (run.has(pixel)) out(sums[pixel], run.result_at(pixel), run.channel, run.count);
        };
        for_each_run<Value, Form>(c, member<&depthwise_plan::sweep>(plan), runs, source,
                                  c.worker.share(plan->rows(c.samples)), compute);
    }
};

/// Gives the epilogue the packed weight gradient.
template <simd::value Value, run_form Form> struct depthwise_weight_gradient {
    using value = Value;
    static constexpr bool transposes = false;

    template <kernel_call Call, handle_of<depthwise_plan> Plan, result_sink Out, handle_of<row_runs> Runs>
    INGRAIN_INLINE static void run(const Call& c, Plan plan, Out& out, Runs runs, const float* input,
                                   const float* output_gradient) {
        const interval jobs = c.worker.share(plan->chunks);
        INGRAIN_ROLLED
        for (isize chunk = jobs.begin; chunk < jobs.end; ++chunk) {
            float* const partial = static_cast<float*>(c.shared_scratch) + chunk * plan->weights;
            simd::fill<Value>(partial, plan->weights);
            const auto add = [&]<class Run>(const Run& run, isize next) INGRAIN_INLINE_LAMBDA {
                prefetch(output_gradient, next, fixed<Run::size * simd::lanes<Value>>);
                Value dy[static_cast<std::size_t>(Run::size)];
                INGRAIN_UNROLL
                for (int pixel = 0; pixel < Run::size; ++pixel)
                    dy[pixel] = run.has(pixel)
                                    ? simd::load<Value>(output_gradient + run.result_at(pixel) + run.channel, run.count)
                                    : simd::splat<Value>(0);
                run.for_each_group([&](const float* line, isize tap, isize position)
                                       INGRAIN_INLINE_LAMBDA { add_products(run, line, tap, dy, partial + position); });
            };
            for_each_run<Value, Form>(c, member<&depthwise_plan::sweep>(plan), runs, input,
                                      piece_of(plan->rows(c.samples), chunk, plan->chunks), add);
        }
        add_partials<Value>(c, out, plan->weights, plan->chunks);
    }

private:
    template <copyable Run>
    INGRAIN_INLINE static void add_products(const Run& run, const float* line, isize tap, const Value* dy,
                                            float* target) {
        constexpr int chains = Run::group <= 3 ? 2 : 1; // They hide latency, as far as the registers go.
        Value sums[static_cast<std::size_t>(Run::group)][2];
        INGRAIN_UNROLL
        for (int at = 0; at < Run::group; ++at) {
            sums[at][0] = simd::load<Value>(target + at * run.tap_size());
            sums[at][1] = simd::splat<Value>(0);
        }
        run.for_each_product(line, tap, [&](int pixel, int at, Value x) INGRAIN_INLINE_LAMBDA {
            sums[at][pixel % chains] = simd::fma(dy[pixel], x, sums[at][pixel % chains]);
        });
        INGRAIN_UNROLL
        for (int at = 0; at < Run::group; ++at)
            simd::store(target + at * run.tap_size(), chains == 1 ? sums[at][0] : sums[at][0] + sums[at][1]);
    }
};

} // namespace ingrain::detail::cpu
