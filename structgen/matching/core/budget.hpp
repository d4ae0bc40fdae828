// The bound on work, which keeps any grammar from taking unbounded time or memory.
#pragma once

#include <algorithm>

#include "errors.hpp"

namespace structgen {

// Counts the steps of one operation. Memory is charged too, at about eight bytes a step.
class Budget {
public:
    explicit Budget(uint64_t limit) : limit_(limit), left_(limit) {}

    void renew() { left_ = limit_; }
    void grant(uint64_t steps) { left_ = std::min(left_ + steps, limit_); }

    void charge(uint64_t steps) {
        if (steps > left_) throw LimitError("the work of matching this grammar", limit_);
        left_ -= steps;
    }

private:
    uint64_t limit_, left_;
};

}  // namespace structgen
