/// What a trainer and a predictor of the compiled executor have in common.
#pragma once

#include <ingrain/exec/inference.hpp>
#include <ingrain/train/weight_front.hpp>

namespace ingrain::detail {

template <class Executors>
    requires std::is_class_v<Executors>
class model_front : public weight_front<Executors> {
public:
    static constexpr int max_batch = Executors::recipe::options.batch;
    static constexpr std::size_t memory_bytes = Executors::memory_bytes;
    static constexpr std::size_t parameter_count = Executors::parameter_count;
    static constexpr std::size_t bytes(region which) { return Executors::bytes(which); }
    static constexpr auto parameters() { return Executors::parameters(); }
    static ingrain::plan plan() { return Executors::plan(); }
    template <purpose Purpose> static ingrain::plan plan() { return Executors::template plan<Purpose>(); }

    /// The model's output as a new xtensor, or a tuple of them if it has several.
    template <user_data... Data> auto predict(const Data&... inputs) { return try_predict(inputs...).value(); }
    template <user_data... Data> auto try_predict(const Data&... inputs) {
        constexpr bool complete = sizeof...(Data) == Executors::input_count;
        static_assert(Executors::input_count == 0 || complete, "pass each of the model's inputs");
        if constexpr (complete)
            return outputs_after(executors_.execute(io(inputs...)));
        else
            return outputs_after({});
    }

    /// Takes the inputs and then a place of the right shape for each output. Allocates nothing.
    template <user_data... Data> void predict_into(Data&&... data) {
        try_predict_into(std::forward<Data>(data)...).check();
    }
    template <user_data... Data> status try_predict_into(Data&&... data) {
        static_assert(sizeof...(Data) > Executors::input_count,
                      "pass each of the model's inputs, then a place for each output");
        return executors_.execute(io(std::forward<Data>(data)...));
    }

    /// A copy of one output of the last call: a prediction, an evaluation, or a step under options.keep_outputs.
    template <std::size_t Index = 0> auto output() const { return try_output<Index>().value(); }
    template <std::size_t Index = 0> auto try_output() const { return executors_.template output<Index>(); }

protected:
    friend trainer_access;

    explicit model_front(Executors&& made) : weight_front<Executors>(std::move(made)) {}

    /// The outputs of a call that has just ended this way.
    auto outputs_after(const status& ran) const {
        constexpr std::make_index_sequence<Executors::output_count> each;
        using outcome = result<decltype(all_outputs(each))>;
        return ran ? outcome(all_outputs(each)) : outcome(ran);
    }

    using weight_front<Executors>::executors_;

private:
    template <std::size_t... Index> auto all_outputs(std::index_sequence<Index...> /*each*/) const {
        if constexpr (sizeof...(Index) > 1)
            return std::tuple{output<Index>()...};
        else
            return output<0>();
    }
};

} // namespace ingrain::detail
