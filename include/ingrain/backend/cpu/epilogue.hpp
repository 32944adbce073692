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

    INGRAIN_INLINE void flush() const {}

private:
    const Call& c_;
};

/// Queues the vectors, and has the interpreter apply the instructions to a block of them at a time.
template <simd::value Value> class epilogue<Value, runtime_call<float>> {
    using table = interpreter<Value>;
    static constexpr isize lanes = simd::lanes<Value>;

public:
    INGRAIN_NOINLINE explicit epilogue(const runtime_call<float>& c) : epilogue(c, c.signature.result()) {}

    INGRAIN_INLINE void operator()(Value value, isize row, isize column, isize count) {
        if (unfused_ != nullptr) return simd::store(unfused_ + row + column, value, count);
        const auto at = size_++;
        elements_[at] = static_cast<std::int32_t>(row + column);
        columns_[at] = static_cast<std::int32_t>(column);
        if (count != lanes) {
            counts_[at] = static_cast<std::uint8_t>(count);
            partial_ = true;
        }
        simd::store(queue_ + at * lanes, value);
        if (at + 1 == table::capacity) flush();
    }

    INGRAIN_INLINE void prefetch(isize offset, isize count) const {
        for (const float* const tensor : distant_) cpu::prefetch(tensor, offset, count);
    }

    INGRAIN_NOINLINE void flush() {
        if (size_ == 0) return;
        table_.run(static_cast<isize>(std::exchange(size_, 0)), partial_ ? counts_.data() : nullptr, [this](int at) {
            return block_place{0, whole_.has(at) ? elements_.data() : columns_.data(), false};
        });
        if (std::exchange(partial_, false)) counts_ = table::whole;
    }

private:
    epilogue(const runtime_call<float>& c, int result) : table_(c, result), queue_(table_.buffer(result)) {
        const signature& s = c.signature;
        if (s.instructions.empty()) unfused_ = static_cast<float*>(c.operands[result]);
        const isize whole = s.operands[result].shape.size();
        const positions touched = table_.in_memory();
        for (int at = 0; at < s.operands.count; ++at) {
            if (!touched.has(at) || s.operands[at].shape.size() != whole) continue;
            whole_.bits |= positions{at}.bits;
            if (s.operands[at].element == dtype::real && is_distant(whole * std::popcount(touched.bits)))
                distant_.add(static_cast<const float*>(c.operands[at]));
        }
    }

    table table_;
    float* queue_;
    float* unfused_ = nullptr; ///< The result, if there is no instruction.
    std::size_t size_ = 0;
    bool partial_ = false;
    positions whole_; ///< The operands of the result's size.
    small_list<const float*, max_operands> distant_;
    typename table::template per_vector<std::int32_t> elements_, columns_;
    typename table::template per_vector<std::uint8_t> counts_ = table::whole;
};

template <class Epilogue>
concept result_sink = requires(Epilogue& out) { out.flush(); };

template <class Driver>
concept driver = simd::value<typename Driver::value>;

template <driver Driver, kernel_call Call, plan_handle Plan, std::copyable... Operands>
INGRAIN_INLINE void drive_inline(const Call& c, Plan plan, Operands... operands) {
    epilogue<typename Driver::value, Call> out(c);
    Driver::run(c, plan, out, operands...);
    out.flush();
}

template <driver Driver, plan_handle Plan, std::copyable... Operands>
INGRAIN_NOINLINE void drive_shared(const runtime_call<float>& c, Plan plan, Operands... operands) {
    drive_inline<Driver>(c, plan, operands...);
}

/// Calls Driver::run(c, plan, epilogue, operands...). The run-time executor has one copy of it for all operations.
template <driver Driver, kernel_call Call, plan_handle Plan, std::copyable... Operands>
INGRAIN_INLINE void drive(const Call& c, Plan plan, Operands... operands) {
    if constexpr (constant_call<Call>)
        drive_inline<Driver>(c, plan, operands...);
    else
        drive_shared<Driver>(c, plan, operands...);
}

} // namespace ingrain::detail::cpu
