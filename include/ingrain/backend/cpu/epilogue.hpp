/// The epilogue: how a kernel that allows fusion stores its result, through the elementwise instructions that were
/// fused into it.
#pragma once

#include <ingrain/backend/cpu/interpreter.hpp>
#include <ingrain/backend/cpu/prefetch.hpp>

namespace ingrain::detail::cpu {

/// Unrolls the instructions, and applies them to each vector while it is in a register.
template <simd::value Value, kernel_call Call> class epilogue {
    static constexpr int result = Call::signature.result();
    static constexpr isize whole = Call::signature.operands[result].shape.size();

public:
    INGRAIN_INLINE explicit epilogue(const Call& c) : c_(c) {}

    /// Takes `count` lanes of the result, which start at element `row + column`. Under fusion::rows, `column` is the
    /// index along the last axis.
    INGRAIN_INLINE void operator()(Value value, isize row, isize column, isize count) const {
        const auto locate = [=]<int At>() INGRAIN_INLINE_LAMBDA {
            constexpr isize size = Call::signature.operands[At].shape.size();
            return size == 1 ? place{0, true} : place{size == whole ? row + column : column, false};
        };
        run_instructions<result>(c_, value, locate, count);
    }

    /// Asks for all that will be read and written at these elements of the result, if that is distant.
    template <extent Count> INGRAIN_INLINE void prefetch(isize offset, Count count) const {
        constexpr traffic flow = traffic_of(Call::signature, result);
        constexpr unsigned touched = flow.loaded.bits | flow.stored.bits;
        if constexpr (is_distant(whole * std::popcount(touched)))
            for_each_index<Call::signature.operands.count>([&]<int At>() INGRAIN_INLINE_LAMBDA {
                if constexpr ((touched >> At & 1U) != 0 && Call::signature.operands[At].shape.size() == whole)
                    cpu::prefetch(operand_data<At>(c_), offset, count);
            });
    }

private:
    const Call& c_;
};

/// The vectors of a result that wait for the interpreter, and where each belongs.
template <simd::value Value> struct epilogue_queue {
    using table = interpreter<Value>;

    INGRAIN_NOINLINE explicit epilogue_queue(const runtime_call<float>& c)
        : instructions(c), values(instructions.buffer(c.instructions.computed)), whole(c.instructions.whole) {
        const instruction_plan& plan = c.instructions;
        if (c.signature.instructions.empty()) unfused = static_cast<float*>(c.operands[plan.computed]);
        if (!is_distant(plan.size * std::popcount(plan.in_memory.bits))) return;
        for (int at = 0; at < c.signature.operands.count; ++at)
            if (whole.has(at) && c.signature.operands[at].element == dtype::real)
                distant.add(static_cast<const float*>(c.operands[at]));
    }

    INGRAIN_NOINLINE void drain(std::size_t size) {
        instructions.run(static_cast<isize>(size), partial ? counts.data() : nullptr, [this](int at) {
            return block_place{0, whole.has(at) ? elements.data() : columns.data(), false};
        });
        if (std::exchange(partial, false)) counts = table::whole;
    }

    table instructions;
    float* values;
    float* unfused = nullptr; ///< The result, if there is no instruction.
    bool partial = false;
    positions whole; ///< The operands of the result's size.
    small_list<const float*, max_operands> distant;
    typename table::template per_vector<std::int32_t> elements, columns;
    typename table::template per_vector<std::uint8_t> counts = table::whole;
};

/// Queues the vectors, and has the interpreter apply the instructions to a block of them at a time. Nothing out of line
/// sees this object, so its members stay in registers.
template <simd::value Value> class epilogue<Value, runtime_call<float>> {
    static constexpr isize lanes = simd::lanes<Value>;

public:
    INGRAIN_INLINE explicit epilogue(epilogue_queue<Value>& queue)
        : queue_(queue), values_(queue.values), unfused_(queue.unfused), distant_(queue.distant.count) {}

    INGRAIN_INLINE void operator()(Value value, isize row, isize column, isize count) {
        if (unfused_ != nullptr) return simd::store(unfused_ + row + column, value, count);
        queue_.elements[size_] = static_cast<std::int32_t>(row + column);
        queue_.columns[size_] = static_cast<std::int32_t>(column);
        if (count != lanes) {
            queue_.counts[size_] = static_cast<std::uint8_t>(count);
            queue_.partial = true;
        }
        simd::store(values_ + size_ * lanes, value);
        if (++size_ == interpreter<Value>::capacity) [[unlikely]]
            flush();
    }

    template <extent Count> INGRAIN_INLINE void prefetch(isize offset, Count count) const {
        for (int at = 0; at < distant_; ++at) cpu::prefetch(queue_.distant[at], offset, count);
    }

    INGRAIN_INLINE void flush() {
        if (size_ > 0) queue_.drain(std::exchange(size_, 0));
    }

private:
    epilogue_queue<Value>& queue_;
    float* values_;
    float* unfused_;
    int distant_;
    std::size_t size_ = 0;
};

template <class Epilogue>
concept result_sink = requires(Epilogue& out) { out.prefetch(isize{}, isize{}); };

template <class Driver>
concept driver = simd::value<typename Driver::value>;

template <driver Driver, plan_handle Plan, copyable... Operands>
INGRAIN_NOINLINE void drive_shared(const runtime_call<float>& c, Plan plan, Operands... operands) {
    epilogue_queue<typename Driver::value> queue(c);
    epilogue<typename Driver::value, runtime_call<float>> out(queue);
    // A vector store may alias anything but a local, so only with a copy can the compiler hoist what follows from it.
    const auto own = *plan;
    Driver::run(c, &own, out, operands...);
    out.flush();
}

/// Calls Driver::run(c, plan, epilogue, operands...). The run-time executor has one copy of it for all operations.
template <driver Driver, kernel_call Call, plan_handle Plan, copyable... Operands>
INGRAIN_INLINE void drive(const Call& c, Plan plan, Operands... operands) {
    if constexpr (constant_call<Call>) {
        epilogue<typename Driver::value, Call> out(c);
        Driver::run(c, plan, out, operands...);
    } else {
        drive_shared<Driver>(c, plan, operands...);
    }
}

} // namespace ingrain::detail::cpu
